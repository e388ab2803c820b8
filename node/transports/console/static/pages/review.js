// What waits for a decision, each as a diff to accept or reject.

import { call } from "../api.js";
import { added, diff, effects, linkLine, migration, removed } from "../changes.js";
import { button, check, choice, columns, field, form, submit } from "../controls.js";
import { CHANGED, decide } from "../deciding.js";
import { badge, block, card, count, empty, h, labelOf, muted, note, notes, problem, quote, recordLink, row, show, text, time, toast } from "../dom.js";
import { unlinking } from "./links.js";
import { later, paged, tabbed } from "../loading.js";
import { visit } from "../place.js";

const LAYERS = ["project", "org", "user", "local"].map((name) => [name, name]);
const OFFERS_SHOWN = 20;

// Each choice is a label, what it does, and what is then said in place of all the buttons. The card stays, so
// that no other slides under the pointer. A choice that gives nothing has decided nothing.
function choices(...options) {
  const press = (work, outcome) => async () => {
    element.inert = true;
    const result = await work().finally(() => (element.inert = false));
    if (!result) return;
    result.notices?.forEach((notice) => toast(notice));
    show(element, h("strong.decided", { tabindex: -1 }, outcome));
    element.firstChild.focus();
  };
  const element = row(options.filter(Boolean).map(([label, work, outcome, kind]) => button(label, press(work, outcome), kind)));
  return element;
}

const accept = (work) => ["Accept", work, "Accepted.", "primary"];
const reject = (work) => ["Reject", work, "Rejected."];

// For a token of what was shown that no longer holds.
const orElse = (showAgain) => async (error) => (error.code === "conflict" ? void (await showAgain()) : Promise.reject(error));

function proposalCard({ id, ...proposal }, isAgain) {
  const head = row(h("strong", null, `From ${proposal.capability_name ?? proposal.capability}`), muted(time(proposal.created_at)));
  const refuse = () => call("proposal.reject", { id });
  if (!proposal.request) {
    head.append(badge("withdrawn"));
    return h("article.card.ended", null, head, muted("Its share link was revoked, so it can no longer be accepted."), choices(["Dismiss", refuse, "Dismissed.", "quiet"]));
  }
  const showAgain = async () => element.replaceWith(proposalCard({ id, ...proposal, ...(await call("proposal.accept", { id, dry_run: true })) }, true));
  const element = card(
    head,
    isAgain === true && note(CHANGED),
    proposal.source && quote(proposal.source),
    proposal.at && h("p", null, "As true from ", time(proposal.at)),
    proposal.problem && [problem({ message: proposal.problem }), block(JSON.stringify(proposal.request, null, 2))],
    effects(proposal.changes ?? [], Infinity),
    choices(!proposal.problem && accept(() => call("proposal.accept", { id, shown: proposal.shown }).catch(orElse(showAgain))), reject(refuse)),
  );
  return element;
}

function proposals() {
  const none = () => empty("No proposals wait", "A share link with the permission “propose” sends its writes here.");
  const openFirst = (items) => items.toSorted((a, b) => !a.request - !b.request).map(proposalCard);
  return paged("proposals", (cursor) => call("proposal.list", { limit: 20, cursor }), ({ items }) => (items.length ? openFirst(items) : none()));
}

function suggestionCard({ id, ...found }, isAgain) {
  const showAgain = async () => element.replaceWith(suggestionCard({ id, ...found, migration: await call("schema.accept", { id, dry_run: true }) }, true));
  const apply = () => call("schema.accept", { id, shown: found.migration.shown }).catch(orElse(showAgain));
  const element = card(
    isAgain && note(CHANGED),
    h("strong", null, found.reason),
    h("ul", null, found.gaps.map((gap) => h("li", null, gap.fact ?? gap.question))),
    migration(found.migration),
    choices(!found.migration.refusal && accept(apply), reject(() => call("schema.reject", { id }))),
  );
  return element;
}

function suggestion() {
  const send = async () => {
    const found = await call("schema.suggest");
    return found.id ? suggestionCard(found) : empty("Nothing to suggest", "The schema has held every fact and question so far.");
  };
  return form(send, row(submit("Suggest a change"), muted("Your model reads the facts and questions that the schema had no place for.")));
}

async function dryRun() {
  const { kept } = visit;
  const typed = () => {
    const data = new FormData(editor);
    return { text: data.get("text"), plan: data.get("plan").trim() || undefined, allow_loss: data.has("loss") };
  };
  const tryOut = async (isAgain) => {
    const args = typed();
    const trial = await call("schema.apply", { ...args, dry_run: true });
    const showAgain = async () => {
      const next = await tryOut(true).catch((error) => (error.code ? problem(error) : Promise.reject(error)));
      element.replaceWith(next);
    };
    const apply = async () => (text(typed()) === text(args) ? call("schema.apply", { ...args, shown: trial.shown }).catch(orElse(showAgain)) : showAgain());
    const element = card(isAgain && note(CHANGED), notes(trial), migration(trial), trial.changed && !trial.refusal && choices(accept(apply), reject(async () => true)));
    return element;
  };
  const start = kept.schema ?? { text: (await call("schema.show")).text };
  const box = (name, rows) => h("textarea.code", { name, rows, spellcheck: "false", required: name === "text" }, start[name]);
  const [editor, outcome] = form(
    () => tryOut(false),
    field("Schema", box("text", 14)),
    field("Plan", box("plan", 2), "Renames and conversions, like: rename: {Task.details: notes}"),
    row(submit("Dry run"), check("Drop what does not fit", { name: "loss" })),
  );
  editor.addEventListener("input", () => (kept.schema = typed()));
  return [editor, outcome];
}

function promotionCard(record) {
  const values = record.properties;
  const words = h("textarea", { rows: 1 }, text(values.content ?? Object.values(values).map(text).join(", ")));
  const layer = choice(null, LAYERS);
  const change = () => diff(removed(`${record.type} (archived)`, values.content ?? values), added(`${layer.value} instruction`, words.value));
  const oninput = (event) => event.currentTarget.querySelector(".diff").replaceWith(change());
  const promote = (args) => call("instruction.promote", { ref: record.id, ...args });
  return h(
    "article.card",
    { oninput },
    row(h("strong", null, recordLink(record)), badge(`trust ${record.trust.toFixed(2)}`)),
    change(),
    columns(field("Wording", words), field("Layer", layer)),
    choices(accept(() => promote({ text: words.value, layer: layer.value })), reject(() => promote({ decline: true }))),
  );
}

function promotions() {
  const none = () => empty("No promotions wait", "A memory that keeps helping is offered here as an instruction.");
  return paged("promotions", (cursor) => call("instruction.offers", { limit: 20, cursor }), ({ items }) => (items.length ? items.map(promotionCard) : none()));
}

function merge(gone, kept) {
  if ([gone, kept].some(({ type }) => type === "text")) return call("node.archive", { ref: gone.id, into: kept.id });
  const describe = (trial) => [
    h("p", null, h("strong", null, labelOf(kept)), ` stays, and gains ${count(trial.links_moved, "link")}. The history can undo this.`),
    diff(Object.entries(trial.moved).map((pair) => added(...pair)), trial.clashes.map(({ field, dropped }) => removed(field, dropped))),
    trial.links_dropped.map((link) => h("p", null, badge("unlinked", "bad"), " ", linkLine(link))),
  ];
  return decide((more) => call("node.merge", { ref: gone.id, into: kept.id, ...more }), "Merge these two?", "Merge", describe);
}

// A pair is not offered again once a link between them has been ended.
async function keepBoth(a, b) {
  const { items } = await call("link.list", { ref: a.id, type: "related-to", limit: 1000 });
  const between = items.filter(({ source, target }) => [source.id, target.id].includes(b.id)).map(unlinking);
  const ending = unlinking({ type: "related-to", source: a, target: b });
  return call("apply", { changes: between.length ? between : [{ ...ending, op: "link" }, ending] });
}

async function offerCard({ by, ...other }) {
  const [a, b] = await Promise.all([by, other].map(({ id }) => call("node.get", { ref: id })));
  const words = ({ properties }) => (Object.keys(properties).join() === "content" ? properties.content : properties);
  const side = (name, record) => h("div.stack", null, row(recordLink(record, name), muted(time(record.at))), quote(text(words(record))));
  return card(
    columns(side("First", a), side("Second", b)),
    choices(
      ["Keep the first", () => merge(b, a), "Merged."],
      ["Keep the second", () => merge(a, b), "Merged."],
      a.type !== "text" && b.type !== "text" && ["Both are true", () => keepBoth(a, b), "Both stay."],
    ),
  );
}

async function duplicates() {
  const { offers } = await call("consolidate", { dry_run: true, without_model: true });
  if (!offers.length) return empty("No offers to merge", "Two memories that may say the same thing are offered here.");
  const more = offers.length > OFFERS_SHOWN && muted(`${count(offers.length - OFFERS_SHOWN, "more pair")} will follow these.`);
  return [muted("These may say the same thing. Many such pairs are two true facts, so read each."), offers.slice(0, OFFERS_SHOWN).map((offer) => later(() => offerCard(offer))), more];
}

export const review = (here) =>
  tabbed(here, "Review", {
    proposals: ["Proposals", proposals],
    duplicates: ["Offers to merge", duplicates],
    promotions: ["Promotions", promotions],
    suggestion: ["Schema suggestion", suggestion],
    migration: ["Migration", dryRun],
  });
