// The client. Arguments and results are spelled as in the HTTP API.

import { InvalidInput } from "./errors.js";
import type { Batch, Deletion, MemoryLink, MemoryRecord, Operations } from "./generated.js";
import { Endpoint } from "./http.js";

export type Operation = keyof Operations;
export type Args<O extends Operation> = Operations[O]["args"];
export type Result<O extends Operation> = Operations[O]["result"];
/** An operation's arguments, without those that a method takes by position. */
export type Options<O extends Operation, Given extends string = never> = Omit<Args<O>, Given> & Cancel;

type Cancel = { signal?: AbortSignal };
type Rest<O extends Operation> =
  {} extends Args<O> ? [args?: Args<O>, cancel?: Cancel] : [args: Args<O>, cancel?: Cancel];
type Listing = {
  [O in Operation]: Result<O> extends { items: unknown[]; next: string | null }
    ? "cursor" extends keyof Args<O>
      ? O
      : never
    : never;
}[Operation];
type Filters = Args<"query.nodes">["filters"];
type Properties = Record<string, unknown>;

export interface Settings {
  url: string;
  token: string;
  /** By default, the capability's own. */
  space?: string;
  /** Read a space that does not exist as empty. */
  missingOk?: boolean;
  session?: string;
  /** Whose day "yesterday" is: Europe/Oslo, or +01:00. By default, UTC. */
  timezone?: string;
  onNotice?: (text: string) => void;
}

type Context = Omit<Settings, "url" | "token">;

/** Makes no request. */
export function connect({ url, token, ...context }: Settings): Client {
  if (context.space !== undefined) checkSpace(context.space);
  return new Client(new Endpoint(url, token), context);
}

/** The id of a user who is not signed in must not lead to the default space. */
function checkSpace(name: unknown): void {
  if (typeof name !== "string" || !name.trim()) {
    throw new InvalidInput("the name of a space must be text, and not empty");
  }
}

/** Made by `connect`. A `ref` is a record's id, IRI, key, name or title. */
export class Client {
  readonly #endpoint: Endpoint;
  readonly #context: Context;

  constructor(endpoint: Endpoint, context: Context) {
    this.#endpoint = endpoint;
    this.#context = context;
  }

  /** A client of another space, which reads as empty until its first write. */
  inSpace(name: string, options: Pick<Settings, "session" | "timezone" | "missingOk"> = {}): Client {
    checkSpace(name);
    const { session = this.#context.session, timezone = this.#context.timezone, missingOk = true } = options;
    return new Client(this.#endpoint, { ...this.#context, space: name, session, timezone, missingOk });
  }

  /** Any operation, with every shape that its result can have. */
  call<O extends Operation>(operation: O, ...[args, cancel]: Rest<O>): Promise<Result<O>> {
    return this.#send(operation, { ...args, ...cancel });
  }

  /** The items of every page, fetched as they are needed. */
  async *each<O extends Listing>(
    operation: O,
    ...[args, cancel]: Rest<O>
  ): AsyncGenerator<Result<O>["items"][number]> {
    let position = {};
    for (;;) {
      const page: Result<Listing> = await this.#send(operation, { ...args, ...cancel, ...position });
      yield* page.items;
      if (!page.next) return;
      position = { cursor: page.next };
    }
  }

  /** Store a text, or messages as chat APIs spell them. What is sent again is stored once. */
  add(messages: string | object | readonly (string | object)[], options?: Options<"add", "messages">) {
    return this.#send("add", { ...options, messages });
  }

  search(text: string, options?: Options<"search", "text">) {
    return this.#send("search", { ...options, text });
  }

  /** A pack of what bears on the text, in at most `budget` tokens. */
  context(text = "", options?: Options<"context", "text">) {
    return this.#send("context", { ...options, text });
  }

  ask(question: string, options?: Options<"ask", "question">) {
    return this.#send("ask", { ...options, question });
  }

  write(text: string, options?: Options<"write", "text">) {
    return this.#send("write", { ...options, text });
  }

  nodes(type?: string | null, filters?: Filters, options?: Options<"query.nodes", "type" | "filters">) {
    return this.#send("query.nodes", { ...options, type, filters });
  }

  get(ref: string, options?: Options<"node.get", "ref">) {
    return this.#send("node.get", { ...options, ref });
  }

  history(ref: string, options?: Options<"node.history", "ref">) {
    return this.#send("node.history", { ...options, ref });
  }

  create(type: string, properties: Properties, options?: Options<"node.create", "type" | "properties">) {
    return this.#send("node.create", { ...options, type, properties }) as Promise<MemoryRecord>;
  }

  /** Set the given properties. Null clears one. */
  update(ref: string, properties: Properties, options?: Options<"node.update", "ref" | "properties">) {
    return this.#send("node.update", { ...options, ref, properties }) as Promise<MemoryRecord>;
  }

  delete(ref: string, options?: Options<"node.delete", "ref">) {
    return this.#send("node.delete", { ...options, ref }) as Promise<Deletion>;
  }

  /** Delete the records that match, as one batch. An empty filter is refused. */
  deleteAll(filters?: Filters, options?: Options<"bulk.delete", "filters">) {
    return this.#send("bulk.delete", { ...options, filters });
  }

  link(source: string, target: string, type: string, options?: Options<"link.create", "type" | "roles">) {
    return this.#send("link.create", { ...options, type, roles: { source, target } }) as Promise<MemoryLink>;
  }

  /** Apply the changes in order, all or none. */
  apply(changes: Args<"apply">["changes"], options?: Options<"apply", "changes">) {
    return this.#send("apply", { ...options, changes }) as Promise<Batch>;
  }

  async #send<O extends Operation>(operation: O, given: Cancel & Properties): Promise<Result<O>> {
    const { signal, ...args } = given;
    const { space, session, timezone, missingOk, onNotice } = this.#context;
    const query = new URLSearchParams();
    for (const [name, value] of Object.entries({ space, session, timezone, missing_ok: missingOk })) {
      if (value) query.set(name, String(value));
    }
    const { result, notices } = await this.#endpoint.post(operation, query, args, signal);
    for (const notice of notices) onNotice?.(notice);
    return result as Result<O>;
  }
}
