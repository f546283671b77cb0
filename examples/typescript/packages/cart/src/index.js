import { discounted, format } from "@shop/money";

export function total(lines, percent = 0) {
  const cents = lines.reduce((sum, line) => sum + line.cents * line.count, 0);
  return format(discounted(cents, percent));
}
