xmd_version: v1
title: Coding project
description: >-
  What an agent needs to know about a codebase and cannot read from the code: its parts, the reasons behind
  its design, its rules, how to run it and what has gone wrong before. Never record passwords, tokens or keys.

objects:
  Component:
    description: A part of the system that people refer to by name, such as a service, package or database.
    fields:
      name:
        type: str
        required: true
        description: The name as the code spells it, such as billing-api. Leave out "the" and "service".
      kind:
        type: str
        enum: [service, application, library, module, datastore, tool, external]
        description: Use external for anything that another organisation runs or maintains.
      purpose: {type: str, description: "What it is responsible for, in one sentence."}
      path: {type: str, description: "Its folder or file, relative to the repository's root."}
      technology: {type: str, description: "Its language, framework or product, with the version if stated."}
      status:
        type: str
        enum: [planned, active, deprecated, removed]
        default: active
        description: Deprecated means still present, but not to be used in new code.
    primary_key: [name]

  Decision:
    description: A design choice that was proposed or made. A new answer to the same question updates it.
    fields:
      topic:
        type: str
        required: true
        description: The question as a short noun phrase that does not name the answer, such as "job queue".
      choice: {type: str, required: true, description: The option that was chosen.}
      reason: {type: str, description: "Why it was chosen. Give only reasons that were stated."}
      rejected: {type: str, description: "The options that were turned down, each with its reason."}
      status:
        type: str
        enum: [proposed, accepted, withdrawn]
        default: accepted
        description: Use proposed while it is only a suggestion.
      decided_on: {type: date, description: "The day of the decision, if known."}
    primary_key: [topic]

  Convention:
    description: A standing rule for work on this project. A request that concerns one task is not a convention.
    fields:
      topic: {type: str, required: true, description: "What the rule governs, such as \"commit messages\"."}
      rule: {type: str, required: true, description: "The rule as an instruction, with its exceptions."}
      reason: {type: str, description: "Why the rule exists, if stated."}
    primary_key: [topic]

  Command:
    description: A shell command that is known to work for a recurring job.
    fields:
      purpose: {type: str, required: true, description: "The job, verb first, such as \"run unit tests\"."}
      command: {type: str, required: true, description: "The exact text to type, with placeholders for secrets."}
      directory: {type: str, description: "Where to run it, if not at the repository's root."}
      prerequisites: {type: str, description: What must be installed or running first.}
    primary_key: [purpose]

  Problem:
    description: A bug or pitfall that someone could meet again.
    fields:
      title: {type: str, required: true, description: "The symptom in a few words, not its cause."}
      error_message: {type: str, description: "The most telling line of the error, verbatim."}
      cause: {type: str, description: "The cause, once confirmed. Leave guesses out."}
      remedy: {type: str, description: The fix or workaround that succeeded.}
      status:
        type: str
        enum: [open, worked_around, fixed]
        default: open
        description: Use fixed only when the cause is gone.
    primary_key: [title]

  Person:
    description: Someone who works on the project.
    fields:
      name: {type: str, required: true, description: "The fullest name known, without a title."}
      handle: {type: str, description: "Their user name on the code host, without the @."}
      role: {type: str, description: What they do on the project.}
    primary_key: [name]

relations:
  Dependency:
    description: One component calls, imports or stores data in another.
    objects:
      dependent: {type: Component, on_delete: cascade, description: The one that needs the other.}
      dependency: {type: Component, on_delete: cascade, description: The one that is needed.}
    keys:
      pair: [dependent, dependency]

  Ownership:
    description: Who answers for a component. A new owner replaces the old one.
    objects:
      component: {type: Component, on_delete: cascade}
      owner: {type: Person, on_delete: cascade}
    keys:
      one_owner: [component]

  DecisionScope:
    description: A decision shapes a component.
    objects:
      decision: {type: Decision, on_delete: cascade}
      component: {type: Component, on_delete: cascade}
    keys:
      pair: [decision, component]

  ConventionScope:
    description: A convention holds for this component. One with no such link holds for the whole project.
    objects:
      convention: {type: Convention, on_delete: cascade}
      component: {type: Component, on_delete: cascade}
    keys:
      pair: [convention, component]

  ProblemLocation:
    description: A problem shows in a component, or is caused by it.
    objects:
      problem: {type: Problem, on_delete: cascade}
      component: {type: Component, on_delete: cascade}
    keys:
      pair: [problem, component]
