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
MOST_LINEAR_FEATURES = 1000  # with more, and fewer points, the linear kernel's matrix is the smaller
SINGLE_PRECISION_POINTS = 500  # with fewer, single precision saves no time
WORKING_SET_SIZE = 64  # dual variables solved together: fewer passes over f against a costlier inner solve
RELEASED_VARIABLES = 8  # freed at a time by the active-set method: fewer updates of f against wasted steps
ROUGH_GAP = 0.03  # enough for a solution that only serves as the next one's start
DIRECT_NEWTON_POINTS = 500  # larger Newton systems are faster by conjugate gradients
PRECONDITIONER_RANK = 300  # fewer iterations against the cost of building it
NEWTON_PATIENCE = 60  # steps without progress after which rounding is taken to have set the limit
NEWTON_WORKSPACE_CELLS = 9_000_000  # the largest matrix that a Newton step may form: memory against steps
SINGLE_PRECISION_LEAST_TOL = 1e-6  # a tighter tolerance needs double precision, at twice the memory
SINGLE_PRECISION_MAGNITUDE = 1e3  # of coefficients and of scaled points: speed against rounding
LANDMARK_TOL = 1e-7  # a landmark that the others span this closely is dropped: fewer features against accuracy
SPARSE_WEIGHT_SHARE = 0.25  # with no more non-zero weights than this, gathering their rows beats reading all

# Blocks of work. Small ones stay in the processor's cache; large ones spend less on Python and threads

KERNEL_BLOCK_CELLS = 2**18
KERNEL_TASK_CELLS = 2**23
FEATURE_BLOCK_ROWS = 2048
FEATURE_BLOCKS_PER_TASK = 8
SOLVER_CELLS_PER_CALL = 2**27  # compiled code returns this often, so that Ctrl-C is seen
CELL_BY_CELL = 600  # a table of no more cells is encoded in plain Python
SAMPLE_BLOCK_CELLS = 2**21
COMPLETION_BLOCK_CELLS = 2**19
PREDICTION_TASK_CELLS = 2**22
EM_BLOCK_CELLS = 2**22
COMPLETION_BLOCK_ROWS = 4096  # the most rows completed at a time: the processor's cache against Python's overhead
SAMPLE_ROW_OVERHEAD_CELLS = 200  # counted for each row of a block besides its copies: memory against more blocks
KERNEL_BLOCK_LEAST_ROWS = 16  # however many centres there are: the cache against the cost of a call
DISTANCE_TILE_CELLS = 8192  # of the columns read at a time: staying in the fastest cache against loop overhead
DISTANCE_TILE_LEAST_POINTS = 256  # however many columns there are, so that the vector loops stay long

# The nuisance models

NUISANCE_ROWS = 50_000  # they learn from a sample of this many rows, beyond which more gains nothing
NUISANCE_CELLS = 5_000_000  # or of this many cells
NUISANCE_COMPLETE_SHARE = 0.1  # of that sample is kept for scarce complete rows, which tell most: uneven weights
SEARCH_COMPLETE_SHARE = 0.75  # the same in a search by CC or WCC, whose other rows only serve the propensity model
NUISANCE_LEAST_ROWS = 1000  # however wide the table
PROPENSITY_LEAST_ROWS = 5  # with fewer rows on either side, a constant predicts better than a regression
PROPENSITY_PRODUCTS = 300  # more products of a column and the class cost more than they explain
THRIFTY_PROPENSITY_PRODUCTS = 80  # the same for the learnt kernel, which fits more such models
PROPENSITY_LEAST_RIDGE = 0.1  # keeps a separated regression finite, at a little bias
PROPENSITY_RIDGE_RATE = 4.0  # times predictors over rows on the rarer side: tame weights against bias
PROPENSITY_LEAVES = 8  # of the tree that lets a propensity step: intricate rules against noise
PROPENSITY_LEAF_ROWS = 10  # at least
PROPENSITY_LEAF_EVIDENCE = 9.0  # a χ² beyond twice the log of the columns: missed steps against false ones
PROPENSITY_TREE_CELLS = 200_000  # that the tree looks at: time against a step's exact place
THRIFTY_PATTERN_ROWS = 25  # a rarer pattern learns more from the pool of rare ones than from a model of its own
MODELLED_PATTERNS = 64  # rarer crossing patterns share one term: time against their bias
IMPUTER_PASSES = 30  # of EM: time against the last digits
IMPUTER_RIDGE_SHARE = 0.25  # of the best-predicting ridge: noise averages out over imputed rows, bias does not
ROWS_FOR_OWN_SLOPES = 20  # beyond two for each column, before a class's regression may leave the common one
EM_LEAST_ROWS = 500  # the EM imputer learns from at least this many, however wide the table: memory against noise
EM_TOL = 0.002  # it stops once a row's proposal weights move by this much in all, on average: steps against digits
EM_PROPOSALS_PER_DRAW = 8  # at least: time against drawing the same proposal twice
IMPUTER_TOL_RATE = 0.1  # over √n: EM stops once no moment moves by this much. Passes against the last digits
IMPUTER_RIDGE_DECADES = (-7, 3, 31)  # from, to and how many candidate ridges, per row: time against a finer choice
POOLED_COVARIANCE_ROWS = 4  # the pooled covariance counts as this many rows of each class: noise against bias
POOLED_COVARIANCE_ROWS_PER_COLUMN = 2  # and this many more for each column that it covers

# Scaling

MILD_SKEW = 0.75  # the power transform fades in from here, so that noise does not bend a symmetric column
STRONG_SKEW = 1.25  # and is whole from here
POWER_ROWS = 2000  # rows on which the power is chosen: time against its noise
POWER_CANDIDATES = 17  # evenly spaced from 0 to 2: time against a finer choice
POWER_LEAST_ROWS = 20  # with fewer observed values, a column's skew is mostly noise
POWER_LEAST_LEVELS = 5  # with fewer distinct values, no power brings a column near to normal

# Predicting a row with gaps

COMPLETION_NODES = 16  # completions for each class: the average's accuracy against time
NEGLIGIBLE_CLASS_CHANCE = 1e-4  # a class less likely than this for a row is not visited

# Assessment

EVALUATION_IMPUTATIONS = 10  # copies of each row: the draws' noise against time
SUMMARY_IMPUTATIONS = 5  # the same for the figures of a fit's summary
SUMMARY_CELLS = 400_000  # over the classes. A larger table with gaps is summarised on a sample: precision against time
SUMMARY_ROWS = (500, 10_000)  # the least and the most in that sample
SIGNED_LEAST_CHANCE = 1e-4  # the log loss criterion is clipped here, or negative weights would run away with it
MOST_IMPUTER_SHARE = 0.5  # of the rows, for which the imputer alone may answer before the figures are withheld
HARMLESS_SLACK = 0.1  # unless it could move the Brier score by no more than this share: the model hardly needs it
SITE_SHARE = 0.05  # of the rows. A group so large is a site, for which other groups' complete rows cannot answer
LEAST_CLASS_ROWS = 5  # a smaller class is left out of a mean over classes: its noise would swamp the others
COMPARED_FITS = 5  # of the folds' fits, which are measured on the same rows to see how much fits vary: time
FIT_VARIANCE_FACTOR = 3.0  # times that variance is added to a cross-validated figure's: width against coverage
RANKING_FOLDS = 10  # into which folds too small to hold both classes are merged: time against fewer training rows
LEAST_EFFECTIVE_ROWS = 20  # if uneven weights leave fewer, the summary gives no cross-validated figure
IMPORTANCE_REPEATS = 5  # permutations of each column: their noise against time
IMPORTANCE_ROWS = 5000  # the most rows that are permuted: the intervals' width against time
EXPLANATION_DRAWS = 128  # of each row's gaps for each class: the quantiles' accuracy against time
EFFECT_ROWS = 200  # over which a column's effect is averaged: its noise against time
SENSITIVITY_PROPOSALS = 8  # for each draw of a tilted level: time against the tilt's accuracy

# The strategies

EXPONENTIAL_FAMILY_RANK = 100  # Nyström features: time against fine shapes
LEAST_PATTERN_SHARE = 0.25  # of the rows. A pattern that fewer could train is filled in: its own machine's noise
LEAST_MARGIN_SCALE = 0.05  # the geometric margin's floor: a row with little observed against an exploding margin

# Inside the solvers

PRECONDITIONER_LEAST_RANK = 8  # however tight the memory
PRECONDITIONER_POINTS_PER_LANDMARK = 8  # in a small system: fewer iterations against the cost of building it
PRECONDITIONER_TOL = 1e-5  # a landmark that the others span this closely is dropped: cheaper against more iterations
CONJUGATE_GRADIENT_TOL = 1e-4  # a rougher Newton step is cheaper, and more of them are needed
CONJUGATE_GRADIENT_ITERATIONS = 500  # the most for one Newton step: its cost against its accuracy
ACTIVE_SET_PATIENCE = 20  # rounds without progress after which rounding is taken to have set the limit
BLOCK_STEPS_PER_VARIABLE = 8  # the most coordinate steps in a working set: its accuracy against a fresh choice
BLOCK_GAIN_SHARE = 1e-3  # of the first step's gain, at which a working set is left: the same trade
ROUND_OVERHEAD_CELLS = 150_000  # a working set's fixed cost. Larger turns to the active-set method sooner
ACTIVE_STEP_OVERHEAD_CELLS = 10_000  # an active-set step's fixed cost. Larger allows fewer steps in a call
ACTIVE_SET_SPARE_VARIABLES = 128  # beyond twice those now free: memory against building the factor again
PATH_STEP_RATIO = 4  # λ falls by this between warm starts: more solves against harder ones
PATH_DIRECT_RATIO = 6  # a smaller fall in λ is made in one solve
SEPARATED_LOSS_SHARE = 0.1  # of λ·Σ dual. With less loss, the last solution starts better unscaled
LINE_SEARCH_SLOPE_SHARE = 0.01  # of the first slope, at which a line search stops: its passes against Newton steps
BAND_SHRINKAGE = 4  # of the hinge's band at each re-centring: fewer re-centrings against harder inner solves
WARM_START_BAND = 0.25  # the first band after the previous λ: smaller Newton systems against more steps

# The learnt kernel's inputs

WARP_KNOTS = 26  # of each column's map: its detail against time, and against what a saved model shows
WARP_RANK_SHARE = 0.6  # of normal scores, the rest being z-scores: robustness against keeping real distances
WARP_BENDS = (10.0, 0.5, 0.15, 0.05, 0.015)  # the smooth curve's scales, over the column's range: fit against time
WARP_BEND_COST = 0.01  # what a bend must gain, in squared scores: keeping real distances against skew
WARP_CLIP = 3.0  # the z-scores level off towards this: an outlier's pull against a real tail's
WARP_TAIL = 0.4  # how far the map goes on beyond the extremes that a normal column would have, as a share of those
WARP_ROWS = 4000  # sorted values on which a map is fitted: time against its extreme quantiles
FAMILIAR_GAPS = 5  # a column with fewer gaps in training gets no flag, and its gaps are averaged over
FAMILIAR_ROW_SHARE = 0.02  # a row with more gaps than this share of the rows had is unfamiliar: time against bias
USED_SHARE = 0.15  # of the largest relevance, below which a column's gap leaves the others as they are
FLAG_EVIDENCE = 6.6  # the χ² that a flag needs to be heard: weak evidence against chance effects of a blank cell
MOST_FLAGS = 64  # for the commonest gaps: what the rest might say against noise and time
ROWS_PER_FLAG = 8  # the same trade in a short table
FULL_FLAG_GAPS = 300  # with fewer, a flag's first weight is below a column's, as the root: information against noise
STEPS_PER_COLUMN = (9, 27)  # finer additive shapes against time
ROWS_PER_STEP = 80  # sets their number within those: sharp thresholds against noise
MOST_STEPS = 300  # in all, so that a wide table has fewer in each column, and a very wide one none
STEP_REACH = 2.1  # the outermost step, in standard deviations
STEP_SHARPNESS = 2.0  # over their spacing: thresholds against smooth curves

# Learning the kernel's weights

FIRST_TERM_WEIGHTS = (0.3, 0.2, 0.08)  # the prior's centre for the Matérn, linear and step weights, over all columns
FIRST_AMPLITUDE = 0.7  # the same for the Matérn term, in variances of the label
FIRST_NOISE = 0.6  # where the noise variance starts
LEAST_NOISE = 0.15  # added to it: nearly separable tables overfit without
INTERCEPT_SHARE = 0.1  # the variance of a block's mean label
WEIGHT_SEARCH = (28, 320, 0.32)  # in a fold: steps, rows in a block, and a log weight's move. Time is cubic in the rows
WEIGHT_REFINEMENT = (6, 640, 0.13)  # the same for the final kernel, from the folds' mean: finer shapes against time
WEIGHT_MEMORY = (0.7, 0.9)  # of Adam's mean and square: smoothing against lag
BLOCK_BALANCE = 0.5  # 0 draws blocks like the table, and 1 with equal classes: a rare class's say against bias
WEIGHT_PRIOR_SPREAD = 1.3  # of the log weights: dropping useless columns against chasing noise
COMMON_PRIOR_SPREAD = 2.2  # of each term's common weight: finding the kind of shape against chasing noise
WEIGHT_PRIOR_ROWS = 600  # the spread is at most √(rows over this)
WEIGHT_PRIOR_CORRELATION = 0.6  # among a column's three weights: sharing evidence against telling shapes apart

# Fitting the learnt machine

CENTRES = (400, 512)  # a twentieth of the rows, within these: fine interactions against time to fit and predict
FOLD_CENTRES = 200  # at most, in a fold, which only has to rank candidates: time
CENTRES_PER_ROW = 2  # at most, since more add nothing
WIDE_CENTRES_PER_ROW = 0.4  # with more columns than rows, so that the centres cannot span the rows
CENTRE_NEIGHBOURS = 12  # rows mixed into a centre: hiding each row against staying near the data
CENTRE_NOISE = 0.1  # added to each centre, in standard deviations: the same trade
CENTRE_JITTER = 1e-4  # on the diagonal among centres: single precision against the finest shapes
MOST_ADDITIVE_AXES = 500  # weak columns of a wide table against time, which grows as the square
INTERCEPT_SPREAD = 10.0  # the intercept's prior, in log odds: all but free
LEARNT_LAM_DECADES = (0.8, 0.4, 0.0, -0.4, -0.8, -1.2)  # about the usual value. More values cost time
LEARNT_PENALTY_RATE = 0.7  # as PENALTY_RATE, for λ
LEARNT_FLOOR_PENALTY_RATE = 0.25  # and for the floor
LEARNT_JUDGING_FLOOR_RATE = 1.5  # as JUDGING_FLOOR_RATE. These weights also calibrate, where bias counts for more
ANSWERS_DISTANCE = 0.05  # the mean difference of the two answers' probabilities that matters: noise against bias
ANSWERS_RELATIVE_DISTANCE = 0.25  # or this much of the share of the rows outside the commonest class, if that is less
DEPENDENCE_EVIDENCE = 3.5  # standard deviations of a χ² that show gaps to depend on the label: bias against noise
STRONG_DEPENDENCE = 0.04  # of deviance for each row, from which the weighted sample gets its own kernel: time
DEPENDENCE_COLUMNS = 40  # the most that the test allows for: time
AS_GIVEN_SHARE = 0.5  # where they do not, of the fit as given in the paper's answer: the imputer's noise
WEIGHTED_LAM_DECADES = (0.5, 0.0, -0.5)  # where they do, the weighted sample gets its own kernel and these λ
USUAL_LAM_LEARNT = 0.9  # times 1/n. The marginal likelihood implies 0.5, which is too bold out of fold
ROWS_TO_DOUBLE_LAM = 250  # and it grows by this over n, because few rows flatter the weights learnt from them
LEARNT_SEARCH_ROWS = 20_000  # a larger table's weights, λ and calibration come from a sample: time against noise
LEARNT_SEARCH_CELLS = 10_000_000  # the same for a wide table
IMPUTED_POINTS = 400_000  # fewer copies are drawn, down to one, once they would pass this: time against their noise
FADING_SHARE = 0.2  # of its label's trusted chance, below which a negative weight fades: bias against running away
HESSIAN_POINTS = (2000, 30_000)  # a thirtieth of the points, within these: its cost against more steps
HESSIAN_RENEWALS = (12, 30, 60, 120)  # the steps at which a slow solve gets a Hessian for each class: the same trade
LOGISTIC_TOL = 0.05  # twice the log likelihood that may be left to gain, far below its sampling noise
LOGISTIC_SEARCH_TOL = 0.5  # the same on a fold's weighted sample, which only has to rank the floors
LOGISTIC_TOL_PER_ROW = 4e-6  # the same for a large table, where each step is a slow pass
ROUNDING_TOLS = 20  # tolerances that may be left where the gradient is mostly rounding, as with many equal rows
LOGISTIC_LINE_SHARE = 0.15  # of the first slope, at which a line search stops: its passes against more steps
LOG_ODDS_PER_MARGIN = 3.0  # criteria expect a margin loss's scale, on which 1 is about this in log odds
RECALIBRATION_PRIOR = (4.0, 4.0)  # the Brier score, summed, that a unit of log slope or of offset must gain
BASIS_BLOCK_CELLS = 2**17
BASIS_BLOCKS_PER_TASK = 64

# The default imputer

SCORE_PASSES = 6  # of EM: time against the last digits
DENSE_NORMAL_COLUMNS = (30, 100)  # as many as the rows, within these; a wider table gets a factor model
MOST_FACTORS = 12  # weaker correlations against time
ROWS_PER_FACTOR = 8  # at least
FACTOR_PASSES = 3  # time against the gaps' pull towards the mean
LEAST_UNIQUE_SHARE = 0.1  # of a column's variance: near copies against overconfident draws
FULLY_SCORED_LEVELS = 10  # a larger category gets a few scores, not one for each level: time against detail
MOST_LEVEL_SCORES = 3
LEVEL_PRIOR_ROWS = 1.0  # for each level, towards its frequency in all classes: noise against bias
CURVE_CANDIDATES = 60  # a table with more scores is not searched for curves: time
MOST_CURVES = 8  # bent relations against noise
ROWS_PER_CURVE = 30
CURVE_EVIDENCE = 4.0  # a χ² beyond twice the log of the number of tests: missed curves against false ones
CURVE_SOFTENING = 1.0  # larger is nearer a parabola, smaller nearer |z|

# Telling copies of a row from rows that happen to be equal

NEGLIGIBLE_COPIES = 0.02  # a smaller share of repeated rows flatters no figure, and is not looked into
ROWS_TO_SHOW_REPETITION = 12  # distinct rows whose counts have a common factor: missed copies against chance
COPIES_AGREEMENT = 0.95  # the share of sets of equal rows whose labels must agree
COPIES_OVER_CHANCE = 3.0  # and how many times the coincidences they must be: missed copies against pessimism
COPIES_COLUMNS = 100  # the most that are tried for near misses: time

# Telling counts from survey weights

COUNTS_CERTAIN = 1e-3  # the chance that different people's equal rows would disagree so: false counts against asking
COUNTS_POSSIBLE = 1e-2  # below this, the user is asked: a needless question against a missed table of counts
FEW_CELLS = 200  # and so with fewer rows of discrete columns, which are too few to show what they are
TELLING_COUNT = 5  # unless the mean weight is below this, so that either reading gives much the same

# Keeping single rows out of a model

HANDFUL = 5  # nothing that is stored or reported rests on fewer rows: their privacy against detail
ROWS_PER_HANDFUL = 10  # or, in a small table, on less than one in this many

# Cleaning a table

LEVELS_BEFORE_POOLING = 30  # a category with more has its rare levels pooled: time and noise against their detail
LEAST_LEVEL_ROWS = 8  # with fewer, a level is rare
