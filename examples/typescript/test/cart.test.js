import { total } from "@shop/cart";
import { expect, test } from "vitest";

const lines = [
  { cents: 250, count: 2 },
  { cents: 499, count: 1 },
];

test("adds up the lines", () => {
  expect(total(lines)).toBe("$9.99");
});

test("rounds a discount to the cent", () => {
  expect(total(lines, 15)).toBe("$8.49");
});
