// What waits for a decision, each as a diff to accept or reject.

import { call, refresh } from "./api.js";
import { added, diff, effects, migration, removed } from "./changes.js";
import { badge, block, button, check, empty, field, form, h, muted, notes, paged, recordLink, row } from "./dom.js";
import { submit, tabbed, text, time, toast } from "./dom.js";

function decision(label, operation, args, kind) {
  const decide = async () => {
    const result = await call(operation, typeof args === "function" ? args() : args);
    [label === "Reject" ? "Rejected." : "Accepted.", ...result.notices].forEach((message) => toast(message));
    refresh();
  };
  return button(label, decide, kind);
}

const accept = (operation, args) => decision("Accept", operation, args, "primary");
const reject = (operation, args) => decision("Reject", operation, args);

function proposals() {
  const card = ({ id, ...proposal }) =>
    h(
      "article.card",
      null,
      row(h("strong", null, `From ${proposal.capability_name ?? proposal.capability}`), muted(time(proposal.created_at)), !proposal.request && badge(proposal.status, "warn")),
      proposal.source && h("blockquote.text", null, proposal.source),
      proposal.at && h("p", null, "As true from ", time(proposal.at)),
      proposal.problem && [h("p.problem", null, proposal.problem), block(JSON.stringify(proposal.request, null, 2))],
      effects(proposal.changes ?? [], Infinity),
      row(proposal.request && !proposal.problem && accept("proposal.accept", { id, shown: proposal.shown }), reject("proposal.reject", { id })),
    );
  const none = () => empty("No proposals wait", "A link with the permission “propose” sends its writes here.");
  return paged((cursor) => call("proposal.list", { limit: 20, cursor }), ({ items }) => (items.length ? items.map(card) : none()));
}

function suggestion() {
  const send = async () => {
    const { id, ...found } = await call("schema.suggest");
    if (!id) return empty("Nothing to suggest", "The schema has held every fact and question so far.");
    return h(
      "article.card",
      null,
      h("strong", null, found.reason),
      h("ul", null, found.gaps.map((gap) => h("li", null, gap.fact ?? gap.question))),
      migration(found.migration),
      row(!found.migration.refusal && accept("schema.accept", { id, shown: found.migration.shown }), reject("schema.reject", { id })),
    );
  };
  const why = muted("Your model reads the facts and questions that the schema had no place for.");
  return form(send, row(submit("Suggest a change"), why));
}

async function dryRun() {
  const current = await call("schema.show");
  const send = async (data) => {
    // What is accepted is what was tried, even if the boxes have changed since.
    const args = { text: data.get("text"), plan: data.get("plan").trim() || undefined, allow_loss: data.has("loss") };
    const trial = await call("schema.apply", { ...args, dry_run: true });
    const choices = row(!trial.refusal && accept("schema.apply", { ...args, shown: trial.shown }), button("Reject", () => card.remove()));
    const card = h("article.card", null, notes(trial), migration(trial), trial.changed && choices);
    return card;
  };
  const editor = (name, rows, content) => h("textarea.code", { name, rows, spellcheck: "false", required: name === "text" }, content);
  return form(
    send,
    field("Schema", editor("text", 14, current.text)),
    field("Plan", editor("plan", 2), "Renames and conversions, like: rename: {Task.details: notes}"),
    row(submit("Dry run"), check("Drop what does not fit", { name: "loss" })),
  );
}

function promotions() {
  const card = (record) => {
    const values = record.properties;
    const words = h("textarea", { rows: 1 }, text(values.content ?? Object.values(values).map(text).join(", ")));
    const layer = h("select", null, ["project", "org", "user", "local"].map((name) => h("option", null, name)));
    const change = () => diff(removed(`${record.type} (archived)`, values.content ?? values), added(`${layer.value} instruction`, words.value));
    const oninput = (event) => event.currentTarget.querySelector(".diff").replaceWith(change());
    return h(
      "article.card",
      { oninput },
      row(h("strong", null, recordLink(record)), badge(`trust ${record.trust.toFixed(2)}`)),
      change(),
      h("div.columns", null, field("Wording", words), field("Layer", layer)),
      row(
        accept("instruction.promote", () => ({ ref: record.id, text: words.value, layer: layer.value })),
        reject("instruction.promote", { ref: record.id, decline: true }),
      ),
    );
  };
  const none = () => empty("No promotions wait", "A memory that keeps helping is offered here as an instruction.");
  return paged((cursor) => call("instruction.offers", { limit: 20, cursor }), ({ items }) => (items.length ? items.map(card) : none()));
}

export const review = () =>
  tabbed("Review", {
    proposals: ["Proposals", proposals],
    suggestion: ["Schema suggestion", suggestion],
    migration: ["Migration", dryRun],
    promotions: ["Promotions", promotions],
  });
