/** The logic that needs no browser. `node --test` runs this; the pages' tests are in tests/browser/. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { findConflicts, mergeLists } from "./api/merge.ts";
import { parseToken } from "./api/token.ts";
import type { Interval } from "./api/types.ts";
import { describeShare } from "./charts/intervals.ts";
import { computeMovingAverage, fitRange } from "./charts/model.ts";
import { hasArea } from "./dashboard/camera/zones.ts";
import { compareNames, formatDuration, parseDuration } from "./format.ts";

test("every duration of up to 12 hours survives formatting and parsing", () => {
  for (let seconds = 0; seconds <= 12 * 3600; seconds++) {
    assert.equal(parseDuration(formatDuration(seconds)), seconds);
  }
  assert.equal(formatDuration(105), "1:45");
  assert.deepEqual(["2", "1.8", "1:60", "-1", ""].map(parseDuration), [
    120,
    null,
    null,
    null,
    null,
  ]);
});

test("a merge keeps exactly what neither side removed, for all lists of four items", () => {
  const items = [0, 1, 2, 3];
  const lists = Array.from({ length: 16 }, (_, bits) => items.filter((item) => bits & (1 << item)));
  for (const base of lists) {
    for (const mine of lists) {
      for (const theirs of lists) {
        const expected = items.filter((item) =>
          base.includes(item)
            ? mine.includes(item) && theirs.includes(item)
            : mine.includes(item) || theirs.includes(item),
        );
        assert.deepEqual(mergeLists(base, mine, theirs).sort(), expected);
      }
    }
  }
});

test("only different edits of one field conflict", () => {
  const base = { both: 0, same: 0, mine: 0, theirs: 0 };
  const theirs = { both: 2, same: 1, mine: 0, theirs: 2 };
  assert.deepEqual(findConflicts(base, { both: 1, same: 1, mine: 1 }, theirs), ["both"]);
});

test("a token is found in what people paste", () => {
  for (const text of [
    "a-_1",
    " “a-_1”\n",
    "„a-_1“",
    "'a-_1'",
    "\u200ba-_1",
    "Bearer a-_1",
    "http://host/x/#token=a-_1",
  ]) {
    assert.equal(parseToken(text), "a-_1");
  }
  assert.equal(parseToken("a–1"), null);
});

test("an unknown share says why, and is never zero", () => {
  const seen = { students: 20, student_seconds: 600, withheld_seconds: 0 };
  const cases: [Partial<Interval>, string][] = [
    [{ students: null }, "not seen"],
    [{ ...seen, withheld_seconds: 600 }, "withheld"],
    [{ ...seen, time_share: { sleeping: null } }, "could not be read"],
    [
      { ...seen, time_share: { sleeping: null }, unmeasured_seconds: { sleeping: 600 } },
      "not measured",
    ],
  ];
  for (const [interval, expectedText] of cases) {
    const { value, text } = describeShare(interval as Interval, "sleeping");
    assert.deepEqual([value, text], [null, expectedText]);
  }
});

test("the moving average skips unknown values", () => {
  assert.deepEqual(computeMovingAverage([2, null, 4]), [2, null, 3]);
});

test("a zoom stays within its bounds", () => {
  assert.deepEqual(fitRange(95, 20, [0, 100]), [80, 100]);
  assert.deepEqual(fitRange(5, 500, [0, 100]), [0, 100]);
});

test("corners on one line enclose no area", () => {
  assert.ok(
    !hasArea([
      [0.1, 0.1],
      [0.2, 0.2],
      [0.7, 0.7],
    ]),
  );
  assert.ok(
    hasArea([
      [0.1, 0.1],
      [0.2, 0.1],
      [0.1, 0.2],
    ]),
  );
});

test("names sort naturally", () => {
  assert.deepEqual(["10a", "2b", "1a"].sort(compareNames), ["1a", "2b", "10a"]);
});
