"""The primitives as Python calls them. Each is the library function that kernels inline."""

from surefold.driver.calls.dispatch import primitive
from surefold.library.primitives import counts, filters, folds, maps, reductions, scans

map = primitive(maps.map)
map_rows = primitive(maps.map_rows)
fill = primitive(maps.fill)
filter = primitive(filters.filter)
reduce = primitive(folds.reduce)
scan = primitive(scans.scan)
cumsum = primitive(scans.cumsum)
bincount = primitive(counts.bincount)
sum = primitive(reductions.sum)
min = primitive(reductions.min)
max = primitive(reductions.max)
mean = primitive(reductions.mean)
prod = primitive(reductions.prod)
any = primitive(reductions.any)
all = primitive(reductions.all)
argmin = primitive(reductions.argmin)
argmax = primitive(reductions.argmax)
nansum = primitive(reductions.nansum)
nanmin = primitive(reductions.nanmin)
nanmax = primitive(reductions.nanmax)
nanmean = primitive(reductions.nanmean)
