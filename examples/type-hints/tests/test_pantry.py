import unittest

from pantry import recipes, shopping, units


class PantryTest(unittest.TestCase):
    def test_a_doubled_recipe_needs_what_is_not_in_stock(self):
        recipe = recipes.scale({"flour": units.to_grams(0.5, "kg"), "salt": 10}, 2)
        assert shopping.missing(recipe, {"flour": 400, "salt": 50}) == {"flour": 600}
