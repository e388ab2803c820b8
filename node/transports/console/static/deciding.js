// Changes that are shown first. The node then gives that very outcome, or refuses.

import { call } from "./api.js";
import { effects, summary } from "./changes.js";
import { confirmed } from "./controls.js";
import { h, labelOf, muted, note, notes, spaceOf, toast } from "./dom.js";

export const CHANGED = "Nothing was done, because something changed since you looked. This is what would happen now.";

// The result, or null if the user declined. `run` takes the further arguments of the operation.
export async function decide(run, title, verb, describe) {
  for (let again = false; ; again = true) {
    const trial = await run({ dry_run: true });
    if (!(await confirmed(title, verb, again && note(CHANGED), describe(trial)))) return null;
    try {
      return await run({ shown: trial.shown });
    } catch (error) {
      if (error.code !== "conflict") throw error;
    }
  }
}

export async function change(changes, title, verb, advice, within) {
  const describe = (trial) => (trial.changes ? [summary(trial), muted(advice), effects(trial.changes)] : muted("This is sent for review."));
  const done = await decide((more) => call("apply", { changes, ...more }, within), title, verb, describe);
  if (done?.status === "proposed") toast("Sent for review.");
  return done?.status === "applied";
}

export function remove(record, verb = "Delete") {
  const advice = "It stays in history, and you can restore it from “Deleted” under Browse.";
  return change([{ op: "delete", ref: record.id }], `${verb} ${labelOf(record)}?`, verb, advice, spaceOf(record));
}

export async function undo(batch, title, verb, within) {
  const describe = (trial) => {
    const total = Object.values(trial.counts ?? {}).reduce((sum, n) => sum + n, 0);
    const others = total > 1 && h("p", null, "These were written together, so they change together.");
    const back = muted("The history of any of them can reverse this.");
    return [summary(trial), others, back, notes({ notices: trial.notices.filter((each) => !/are listed$/.test(each)) }), effects(trial.changes, 20, total)];
  };
  return Boolean(await decide((more) => call("undo", { batch, ...more }, within), title, verb, describe));
}

// A record is gone because it was deleted, or because its creation was undone.
export async function restore(record) {
  const within = spaceOf(record);
  const { items } = await call("node.history", { ref: record.id, only: "values", newest_first: true }, within);
  const deletion = items.find((each) => each.action === "deleted" && !each.undone);
  const batch = deletion?.batch ?? items.findLast((each) => each.undone_by)?.undone_by;
  if (!batch) throw new Error("It is not deleted.");
  return undo(batch, `Restore ${labelOf(record)}?`, "Restore", within);
}
