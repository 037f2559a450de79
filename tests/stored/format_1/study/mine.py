import numpy as np

import gazewalk as gw


@gw.factor(left=gw.Prior(mean=0, sd=1, low=-5, high=5))
def leftward(target, step, p):
    return np.exp(-p.left * target.cos_direction)


@gw.timer("log-logistic", scale=gw.Prior(mean=0.25, sd=0.2, low=0, high=2))
def steady(step, p):
    return p.scale, 0.3
