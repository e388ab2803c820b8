export { Client, connect } from "./client.js";
export type { Args, Operation, Options, Result, Settings } from "./client.js";
export { Conflict, Denied, InvalidInput, LimitExceeded, NotFound, Unreachable, XmError } from "./errors.js";
export type * from "./generated.js";
