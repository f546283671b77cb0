def scale(recipe, factor):
    return {name: grams * factor for name, grams in recipe.items()}
