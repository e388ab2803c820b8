// tests/client/test_typescript.py installs the package beside this file, and starts the daemon.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { test } from "node:test";
import { inspect } from "node:util";
import { Conflict, InvalidInput, NotFound, Unreachable, connect } from "xm-client";
import type { Client, LimitExceeded } from "xm-client";

const { XM_URL: url, XM_TOKEN: token, XM_SLOW_TOKEN: slow } = process.env as Record<string, string>;
const memory = connect({ url, token });

export async function mistakesDoNotCompile(client: Client) {
  // @ts-expect-error: no such operation
  await client.call("node.explode");
  // @ts-expect-error: the arguments are required
  await client.call("node.get");
  // @ts-expect-error: no such argument
  await client.call("search", { text: "tea", limt: 1 });
  // @ts-expect-error: a limit is a number
  await client.search("tea", { limit: "1" });
  // @ts-expect-error: no such key in the result
  (await client.call("space.list")).items[0].nmae;
  // @ts-expect-error: not a listing
  client.each("node.get", { ref: "a" });
  // @ts-expect-error: no such change
  await client.apply([{ op: "upsert" }]);
}

test("each user has a space, which starts empty", async () => {
  const ada = memory.inSpace("ts/ada & co+", { session: "chat", timezone: "+01:00" });
  assert.equal((await ada.add([{ role: "user", content: "I like tea" }])).added, 1);
  const [hit] = (await ada.search("tea")).items;
  assert.deepEqual([hit.space, hit.session], ["ts/ada & co+", "chat"]);
  assert.match((await ada.context("tea")).text, /I like tea/);
  assert.equal((await memory.inSpace("ts/bo").search("tea")).total, 0);
  await assert.rejects(memory.inSpace("ts/bo", { missingOk: false }).nodes(), NotFound);
  await assert.rejects(ada.inSpace("ts/bo", { timezone: "No/Where" }).search("today"), InvalidInput);
  for (const name of ["", " ", undefined]) assert.throws(() => memory.inSpace(name!), InvalidInput);
});

test("records are written, paged and deleted", async () => {
  const notices: string[] = [];
  const client = connect({ url, token, onNotice: (text) => notices.push(text) }).inSpace("ts/records");
  const ids: string[] = [];
  for (const n of [0, 1, 2]) ids.push((await client.create("note", { name: "same", n })).id);
  assert.match(notices.join(), /exists already/);
  const listed: string[] = [];
  for await (const note of client.each("query.nodes", { type: "note", limit: 2 })) listed.push(note.id);
  assert.deepEqual(listed, ids);
  await assert.rejects(client.get("same"), (error) => error instanceof Conflict && error.status === 409);
  await client.update(ids[0], { name: null });
  await assert.rejects(client.update(ids[0], { n: NaN }), InvalidInput);
  assert.deepEqual((await client.get(ids[0])).properties, { n: 0 });
  assert.equal((await client.link(ids[0], ids[1], "cites")).target?.id, ids[1]);
  assert.equal((await client.delete(ids[0])).deleted, true);
  assert.equal((await client.deleteAll({ n: { gte: 1 } })).count, 2);
});

test("a rate says how long to wait", async () => {
  const client = connect({ url, token: slow });
  await client.nodes();
  await assert.rejects(client.nodes(), (e: LimitExceeded) => e.code === "limit" && e.retryAfter! > 0);
});

test("the token is never shown", async () => {
  const shown: unknown[] = [memory, await memory.get(token).catch((error) => error)];
  shown.push(await (async () => connect({ url, token: `${token}\nx` }))().catch((error) => error));
  assert.ok(shown[1] instanceof NotFound && shown[2] instanceof InvalidInput);
  assert.ok(!inspect(shown, { showHidden: true, depth: null }).includes(token));
});

test("a call can be aborted, and a lost connection is unreachable", async () => {
  const abort = new AbortController();
  const server = createServer((request) => (abort.signal.aborted ? request.destroy() : abort.abort()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const client = connect({ url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, token });
  try {
    await assert.rejects(client.search("tea", { signal: abort.signal }), { name: "AbortError" });
    await assert.rejects(client.nodes(), (e) => e instanceof Unreachable && !inspect(e).includes(token));
  } finally {
    server.close();
    server.closeAllConnections();
  }
});
