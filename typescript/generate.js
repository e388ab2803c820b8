// Writes src/generated.ts from the OpenAPI document. Every build does so, so the types cannot go stale.

import { execFileSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const PRINT = `import json, xm.node.daemon.table
from xm.node.transports.http.openapi import document
print(json.dumps(document()))`;
const SCALARS = { string: "string", integer: "number", number: "number", boolean: "boolean", null: "null" };

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const comment = (text) => (text ? `/** ${text.replaceAll("*/", "* /")} */\n` : "");
const bodyOf = (message) => message.content["application/json"].schema;

async function readDocument() {
  const python = process.env.XM_PYTHON || [here("../.venv/bin/python")].find(existsSync);
  if (python) return JSON.parse(execFileSync(python, ["-c", PRINT], { maxBuffer: 2 ** 26 }));
  if (!process.env.XM_URL) throw new Error("set XM_PYTHON to a Python that has xm, or XM_URL to a daemon");
  const response = await fetch(`${process.env.XM_URL.replace(/\/+$/, "")}/openapi.json`);
  if (!response.ok) throw new Error(`XM_URL gave no OpenAPI document: status ${response.status}`);
  return response.json();
}

function typeOf(schema) {
  const choices = schema.anyOf ?? schema.oneOf;
  if (schema.$ref) return schema.$ref.split("/").at(-1);
  if (choices) return choices.map(typeOf).join(" | ");
  if ("const" in schema) return JSON.stringify(schema.const);
  if (schema.enum) return schema.enum.map((each) => JSON.stringify(each)).join(" | ");
  if (schema.prefixItems) return `[${schema.prefixItems.map(typeOf).join(", ")}]`;
  if (schema.type === "array") return `Array<${typeOf(schema.items ?? {})}>`;
  if (schema.type === "object") return objectOf(schema);
  if (schema.type in SCALARS) return SCALARS[schema.type];
  if (Object.keys(schema).every((key) => key === "description" || key === "title")) return "unknown";
  throw new Error(`generate.js has no type for ${JSON.stringify(schema)}`);
}

// A result may gain keys, but an index signature for them would let a misspelt key compile.
function objectOf({ properties = {}, required = [], additionalProperties: rest = true }) {
  const members = Object.entries(properties).map(([name, each]) => {
    const optional = required.includes(name) ? "" : "?";
    return `${comment(each.description)}${JSON.stringify(name)}${optional}: ${typeOf(each)};\n`;
  });
  if (members.length) return `{\n${members.join("")}}`;
  return `{ [key: string]: ${rest === false ? "never" : typeOf(rest === true ? {} : rest)} }`;
}

const { paths, components } = await readDocument();
const types = Object.entries(components.schemas).map(
  ([name, schema]) => `${comment(schema.description)}export type ${name} = ${typeOf(schema)};\n`,
);
const operations = Object.entries(paths)
  .filter(([path]) => path.startsWith("/v1/"))
  .map(([, { post }]) => {
    const [args, result] = [bodyOf(post.requestBody), bodyOf(post.responses[200]).properties.result];
    const shape = `{ args: ${typeOf(args)}; result: ${typeOf(result)} }`;
    return `${comment(post.description)}"${post.operationId}": ${shape};\n`;
  });
writeFileSync(
  here("src/generated.ts"),
  `// Made by generate.js.\n${types.join("")}export interface Operations {\n${operations.join("")}}\n`,
);
