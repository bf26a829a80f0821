def total(prices, discount=0):
    """The sum of the prices, less a discount in percent."""
    return round(sum(prices) * (1 - discount / 10), 2)
