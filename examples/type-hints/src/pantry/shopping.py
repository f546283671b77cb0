def missing(recipe, stock):
    short = {name: grams - stock.get(name, 0) for name, grams in recipe.items()}
    return {name: grams for name, grams in short.items() if grams > 0}
