/** Three-way merging: `base` is what the user began from, `mine` the edit, `theirs` what is stored. */

export const isEqual = (first: unknown, second: unknown) =>
  JSON.stringify(first) === JSON.stringify(second);

/** Keep both sides' additions, and drop what either side removed. Items are compared by value. */
export function mergeLists<Item>(base: Item[], mine: Item[], theirs: Item[]): Item[] {
  const isIn = (list: Item[], item: Item) => list.some((other) => isEqual(other, item));
  return [
    ...mine.filter((item) => !isIn(base, item) || isIn(theirs, item)),
    ...theirs.filter((item) => !isIn(base, item) && !isIn(mine, item)),
  ];
}

/** Return the keys of `mine` that the other side has changed to something else. */
export function findConflicts<Values>(
  base: Partial<Values>,
  mine: Partial<Values>,
  theirs: Values,
): (keyof Values)[] {
  return (Object.keys(mine) as (keyof Values)[]).filter(
    (key) => !isEqual(theirs[key], base[key]) && !isEqual(theirs[key], mine[key]),
  );
}
