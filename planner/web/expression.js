// Label expressions, for where there is no server to ask. The grammar is that of the store.

/** @typedef {(labels: string[]) => boolean} Matcher */

/**
 * Whether a node with some labels satisfies `text`. Throws if that makes no sense.
 * @param {string} text
 * @param {string[]} known the cluster's labels
 * @returns {Matcher}
 */
export function matcher(text, known) {
  const tokens = [
    ...(text.match(/&&|\|\||<DEFAULT_PARTITION>|[\p{Alphabetic}\p{N}_\-./:=]+|\S/gu) ?? [
      "NO_LABEL",
    ]),
  ];
  const take = (/** @type {string} */ token) => tokens[0] === token && Boolean(tokens.shift());
  const expected = (/** @type {string} */ what) =>
    new Error(
      `expected ${what} in the label expression, but found ${tokens[0] ? `\`${tokens[0]}\`` : "the end"}`,
    );

  /** @param {string} operator @param {() => Matcher} part */
  function joined(operator, part) {
    const parts = [part()];
    while (take(operator)) parts.push(part());
    return parts;
  }

  /** @returns {Matcher} */
  function alternatives() {
    const groups = joined("||", () => {
      const all = joined("&&", operand);
      return (labels) => all.every((matches) => matches(labels));
    });
    return (labels) => groups.some((matches) => matches(labels));
  }

  /** @returns {Matcher} */
  function operand() {
    if (take("!")) {
      const matches = operand();
      return (labels) => !matches(labels);
    }
    if (take("(")) {
      const matches = alternatives();
      if (!take(")")) throw expected("`&&`, `||` or `)`");
      return matches;
    }
    if (take("*") || take("ALL")) return () => true;
    if (take("NO_LABEL") || take("<DEFAULT_PARTITION>")) return (labels) => labels.length === 0;
    const name = tokens[0] ?? "";
    if (!/^[\p{Alphabetic}\p{N}_\-./:=]/u.test(name)) throw expected("a label");
    if (!known.includes(name)) {
      const near = known.find((label) => label.toLowerCase().startsWith(name.toLowerCase()));
      throw new Error(`unknown label \`${name}\`${near ? `; did you mean \`${near}\`?` : ""}`);
    }
    take(name);
    return (labels) => labels.includes(name);
  }

  const matches = alternatives();
  if (tokens.length > 0) throw expected("`&&` or `||`");
  return matches;
}
