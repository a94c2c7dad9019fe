"""Distribution families, posteriors, likelihoods, predictive distributions and prior text.

`queryable` holds the methods that return no other distribution, on which the calculations depend.
`base` adds the methods that return other distributions, with the classes that they return. Each
family has a module that imports those two.
"""
