"""Every constant that was chosen by measurement, with what it trades.

Limits on the size of the input stand beside the checks that enforce them, and facts from the papers beside
their use. Numba's cache does not notice a change here to a constant that compiled code reads: delete the
`__pycache__` folders after one.
"""

# The default grids

USUAL_LAM_QUADRATIC = 2.0  # times 1/n. Larger is smoother: less variance, more bias
USUAL_LAM_OTHER = 0.7  # times 1/n, for the other losses, whose slopes are gentler
USUAL_SIGMA = 0.6  # over the columns' total variance. Larger follows finer shapes, and needs more rows
LAM_DECADES = (1.5, 1.0, 0.5, 0.0, -0.5, -1.0, -1.5)  # about the usual value. More values cost time
SIGMA_DECADES = (-1.0, -0.5, 0.0, 0.5, 1.0)  # each costs a kernel matrix in every fold
FLOORS = (1.0, 0.3, 0.1, 0.02)  # a lower floor trusts the imputer less, and gives noisier weights
FEW_COMPLETE_ROWS = 10  # with fewer, the doubly robust correction is all noise, and is off unless asked for

# Choosing among candidates

PENALTY_RATE = 2.0  # times 1/n, for each squared decade from the usual values: luck against adaptation
PENALTY_PER_FLOOR_DECADE = 2.0  # in squared decades: how much a correction must show before it is used
PENALTY_LEAST_ROWS = 50  # below this the penalty stops growing, so that a clear winner can still win
JUDGING_FLOOR_RATE = 4.0  # over √n: the held-out weights' bias against their noise
JUDGING_FLOOR_RANGE = (0.04, 0.2)
BRIER_SLOPES = 3  # the criterion tries slopes 3, 6, 12, ...: each costs a pass over the held-out values
SEARCH_TOL = 1e-3  # ranking candidates needs less precision than the final fit
SEARCH_RANK = 150  # Nyström features in a search with the quadratic loss: time against fine shapes
SEARCH_POINTS_LOW_RANK = 60_000  # a larger table is searched on a sample of its rows: time against noise
SEARCH_POINTS_EXACT = 12_000  # the same where each candidate needs an exact solve
SEARCH_LEAST_ROWS = 100  # however tight the memory

# Calibration

CALIBRATION_SLOPES = (0.02, 60.0, 64)  # from, to and how many, per root mean square of the decision values
ROWS_FOR_A_SLOPE_PER_SIDE = 30  # on each side of the boundary: an asymmetric curve against its noise

# Routes and solvers

EXACT_ROUTE_POINTS = 30_000  # "auto" turns to low rank beyond this, or half of it with a smooth loss
DENSE_HINGE_POINTS = 4_000  # a larger single hinge fit reads few rows, so computing them on demand is faster
DEFAULT_RANK = 600  # Nyström features of a final fit: accuracy against time, which grows as their square
LEAST_RANK = 50  # below this, refusing the memory budget is better than the fit
SINGLE_PRECISION_POINTS = 500  # with fewer, single precision saves no time
WORKING_SET_SIZE = 64  # dual variables solved together: fewer passes over f against a costlier inner solve
RELEASED_VARIABLES = 8  # freed at a time by the active-set method: fewer updates of f against wasted steps
ROUGH_GAP = 0.03  # enough for a solution that only serves as the next one's start
DIRECT_NEWTON_POINTS = 500  # larger Newton systems are faster by conjugate gradients
PRECONDITIONER_RANK = 300  # fewer iterations against the cost of building it
NEWTON_PATIENCE = 60  # steps without progress after which rounding is taken to have set the limit
NEWTON_WORKSPACE_CELLS = 9_000_000  # the largest matrix that a Newton step may form: memory against steps

# Blocks of work. Small ones stay in the processor's cache; large ones spend less on Python and threads

KERNEL_BLOCK_CELLS = 2**18
KERNEL_TASK_CELLS = 2**23
FEATURE_BLOCK_ROWS = 2048
FEATURE_BLOCKS_PER_TASK = 8
SOLVER_CELLS_PER_CALL = 2**27  # compiled code returns this often, so that Ctrl-C is seen
SAMPLE_BLOCK_CELLS = 2**21
COMPLETION_BLOCK_CELLS = 2**19
PREDICTION_TASK_CELLS = 2**22
EM_BLOCK_CELLS = 2**22

# The nuisance models

NUISANCE_ROWS = 50_000  # they learn from a sample of this many rows, beyond which more gains nothing
NUISANCE_CELLS = 5_000_000  # or of this many cells
PROPENSITY_LEAST_ROWS = 5  # with fewer rows on either side, a constant predicts better than a regression
PROPENSITY_PRODUCTS = 300  # more products of a column and the class cost more than they explain
PROPENSITY_LEAST_RIDGE = 0.1  # keeps a separated regression finite, at a little bias
PROPENSITY_RIDGE_RATE = 4.0  # times predictors over rows on the rarer side: tame weights against bias
MODELLED_PATTERNS = 64  # rarer crossing patterns share constant odds: time against their bias
IMPUTER_PASSES = 30  # of EM: time against the last digits
IMPUTER_RIDGE_SHARE = 0.25  # of the best-predicting ridge: noise averages out over imputed rows, bias does not
ROWS_FOR_OWN_SLOPES = 20  # beyond two for each column, before a class's regression may leave the common one

# Scaling

MILD_SKEW = 0.75  # the power transform fades in from here, so that noise does not bend a symmetric column
STRONG_SKEW = 1.25  # and is whole from here
POWER_ROWS = 2000  # rows on which the power is chosen: time against its noise

# Predicting a row with gaps

COMPLETION_NODES = 16  # completions for each class: the average's accuracy against time
NEGLIGIBLE_CLASS_CHANCE = 1e-4  # a class less likely than this for a row is not visited

# The strategies

LEAST_MARGIN_SCALE = 0.05  # the geometric margin's floor: a row with little observed against an exploding margin
