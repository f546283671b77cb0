"""An order that a person does or corrects."""
