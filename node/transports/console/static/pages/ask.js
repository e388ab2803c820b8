// Questions, SPARQL and context packs; the jobs that read written texts, and their traces.

import { call } from "../api.js";
import { recordCard } from "./browse.js";
import { effects, linkLine } from "../changes.js";
import { button, field, form, submit } from "../controls.js";
import { block, count, cut, empty, facts, h, muted, note, notes, recordLink, row, section, status, table, text, time } from "../dom.js";
import { author } from "./history.js";
import { later, paged, tabbed } from "../loading.js";
import { href, refresh } from "../place.js";

const MOST_ROWS = 500;
const EXAMPLE = "SELECT ?type (COUNT(?record) AS ?records)\nWHERE { ?record a ?type }\nGROUP BY ?type";

// Kept while the tab is open, and out of the address, which the browser's history would store.
const drafts = { question: "", query: EXAMPLE, topic: "" };
const draft = (name) => ({ name, oninput: (event) => (drafts[name] = event.target.value) });

function term(value) {
  const id = value?.type === "uri" && /^urn:xm:([0-9a-f]{24})$/.exec(value.value)?.[1];
  if (id) return h("a", { href: href("record", { id }) }, value.value);
  return value?.type === "uri" ? value.value.replace("https://xm.dev/ns/v1#", "xm:") : cut(text(value?.value), 500);
}

function resultTable(names, rows, cell) {
  const cells = (each) => names.map((name) => cell(Object.hasOwn(each, name) ? each[name] : undefined));
  const shown = rows.length > MOST_ROWS ? `; the first ${MOST_ROWS} are shown` : "";
  return rows.length ? [table(names, rows.slice(0, MOST_ROWS).map(cells)), muted(count(rows.length, "row") + shown)] : empty("No rows");
}

function question() {
  const send = async (data) => {
    const reply = await call("ask", { question: data.get("question") });
    const card = (record) => recordCard(record, record.links.map((link) => h("p", null, linkLine(link))));
    return [
      notes(reply),
      reply.answer != null && h("p.answer.text", null, reply.answer),
      reply.caveats?.map((each) => note("Written on ", time(each.at), ", and in no record: ", recordLink({ id: each.text }, each.passage))),
      reply.quotes?.map((quote) => h("blockquote.text", null, quote)),
      reply.sparql && section("Generated query", block(reply.sparql)),
      reply.rows.length > 0 && section("Results", resultTable([...new Set(reply.rows.flatMap(Object.keys))], reply.rows, text)),
      section("Evidence", reply.evidence.length ? reply.evidence.map(card) : empty("Nothing stored matches the question")),
      reply.trace && section("Trace", trace(reply.trace)),
    ];
  };
  const attributes = { ...draft("question"), value: drafts.question, placeholder: "What would you like to know?" };
  return form(send, row(h("input.grow", { ...attributes, "aria-label": "Question", required: true }), submit("Ask")));
}

function sparql() {
  const send = async (data) => {
    const reply = await call("query.sparql", { query: data.get("query") });
    const answer = reply.results ? resultTable(reply.head.vars, reply.results.bindings, term) : h("p.answer", null, text(reply.boolean));
    return [notes(reply), answer];
  };
  const editor = h("textarea.code", { ...draft("query"), rows: 7, spellcheck: "false", required: true }, drafts.query);
  return form(send, field("Query", editor), row(submit("Run"), muted("Ctrl+Enter runs it. Queries only read.")));
}

function pack() {
  const send = async (data) => {
    const reply = await call("context", { text: data.get("topic") });
    return [notes(reply), reply.text ? [block(reply.text), muted(count(reply.tokens, "token"))] : empty("The pack is empty")];
  };
  const topic = h("input.grow", { ...draft("topic"), value: drafts.topic, "aria-label": "Topic", placeholder: "A topic, or nothing for the newest" });
  return form(send, muted("What the tool “context” gives an agent, letter for letter."), row(topic, submit("Show")));
}

function trace(id) {
  const step = (each) => [
    each.stage,
    each.model,
    each.seconds != null && `${each.seconds} s`,
    each.tokens_in != null && `${each.tokens_in} in, ${each.tokens_out} out`,
    [each.query && h("code", null, each.query), each.error && h("p.problem", null, each.error)],
  ];
  return later(() =>
    call("trace", { id }).then(
      (found) => [
        table(["stage", "model", "time", "tokens", "detail"], found.steps.map(step)),
        muted(count(found.calls, "model call") + (found.cost ? `, $${found.cost.toFixed(6)}` : ", cost unknown")),
      ],
      (error) => (error.code === "not_found" ? muted("No model has been called.") : Promise.reject(error)),
    ),
  );
}

async function job(id) {
  const found = await call("job.status", { id });
  const written = later(async () => h("blockquote.text", null, (await call("node.get", { ref: found.text })).properties.content));
  return [
    row(status(found.status), time(found.created_at), found.status === "failed" && button("Retry", () => call("job.retry", { id }).then(refresh))),
    notes(found),
    found.error && h("p.problem", null, found.error.message),
    section("Text", written),
    section("Changes", found.changes.length ? effects(found.changes) : muted("None")),
    facts([["Left out", found.dropped?.map(text).join("; ")], ["No place in the schema", found.unstored?.map(text).join("; ")]]),
    section("Trace", trace(id)),
  ];
}

function jobs(here) {
  const cells = (each) => [
    h("a", { href: href("ask", { tab: "jobs", id: each.id }) }, time(each.created_at)),
    status(each.status),
    count(each.changes.length, "change"),
    author(here, each.by),
  ];
  const none = () => empty("No jobs", "Each text given to ", h("code", null, "xm write"), " is one.");
  const list = ({ items }) => (items.length ? table(["written", "status", "result", "by"], items.map(cells)) : none());
  return here.id ? job(here.id) : paged("jobs", (cursor) => call("job.list", { limit: 50, cursor }), list);
}

export function ask(here) {
  const reads = { sparql: ["SPARQL", sparql], pack: ["Context pack", pack] };
  return tabbed(here, "Ask", here.preview ? reads : { question: ["Question", question], ...reads, jobs: ["Jobs", jobs] });
}
