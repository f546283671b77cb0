GRAMS = {"g": 1.0, "kg": 1000.0, "oz": 28.35}


def to_grams(amount, unit):
    return amount * GRAMS[unit]
