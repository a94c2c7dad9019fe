"""A report builder for each kind of result, from which `dispatch` selects. No statistics.

A `Report` must pickle, so each callable in it is a module-level function, a `functools.partial` of
one, or a bound method of a picklable object.
"""
