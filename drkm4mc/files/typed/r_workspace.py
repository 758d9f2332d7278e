"""Parsing an R file that holds more than data, such as a workspace with a fitted model beside the data frame."""

import io
from typing import Any

from rdata.parser import RData, RObject, RObjectInfo, RObjectType
from rdata.parser._xdr import ParserXDR

_RAW = 24
_BASE_NAMESPACE = 250
_UNBOUND_VALUE = 252
_HAS_ATTRIBUTES = 1 << 9
_FORMAT_MARK = b"X\n"


class _Parser(ParserXDR):
    """Passes over the kinds of object at which rdata stops. No column that we read holds one."""

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None
    ) -> RObject:
        place = self.file.tell()
        flags = self.parse_int()
        kind = flags & 0xFF
        is_in_bytecode = bool(info_int)  # such an object has had its flags read already
        if is_in_bytecode or kind not in (_RAW, _BASE_NAMESPACE, _UNBOUND_VALUE):
            self.file.seek(place)
            return super().parse_R_object(reference_list, bytecode_rep_list, info_int)
        if kind == _RAW:
            self.file.seek(max(self.parse_int(), 0), io.SEEK_CUR)
            if flags & _HAS_ATTRIBUTES:
                self.parse_R_object(reference_list, bytecode_rep_list)
        return RObject(RObjectInfo(RObjectType.NILVALUE, False, False, False, 0, 0), None, None)


def parse_leniently(data: bytes, expanders: Any) -> RData:
    start = data.index(_FORMAT_MARK, 0, 7) + len(_FORMAT_MARK)
    return _Parser(memoryview(data)[start:], expand_altrep=True, altrep_constructor_dict=expanders).parse_all()
