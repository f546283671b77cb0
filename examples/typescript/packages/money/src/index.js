export function discounted(cents, percent) {
  return Math.round((cents * (100 - percent)) / 100);
}

export function format(cents) {
  return `$${(cents / 100).toFixed(2)}`;
}
