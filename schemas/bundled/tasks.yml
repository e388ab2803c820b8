xmd_version: v1
title: Tasks
description: >-
  Work to be done, who does it and what it waits for. Record commitments and requests, not ideas that were
  only floated. Finished and cancelled tasks keep their record and change their status.

objects:
  Task:
    description: One piece of work with a clear end.
    fields:
      title:
        type: str
        required: true
        description: >-
          The work, verb first, specific enough to tell it from every other task, such as "send the March
          invoice to Acme". Reuse the existing title when reporting on a known task.
      details: {type: str, description: "What it takes to be done, and any context that the doer needs."}
      status:
        type: str
        enum: [todo, in_progress, blocked, done, cancelled]
        default: todo
        description: Use done only when it is reported finished, and blocked when it cannot go on.
      priority:
        type: str
        enum: [low, normal, high, urgent]
        default: normal
        description: Change it only where the text speaks of importance or urgency.
      due_on:
        type: date
        description: The deadline. Count words such as "next Friday" from the time of the message.
      completed_on: {type: date, description: The day it was finished.}
      estimate_hours: {type: float, description: The expected effort in hours of work.}
      outcome: {type: str, description: "The result, or the reason why it is blocked or cancelled."}
    primary_key: [title]

  Project:
    description: A named effort that several tasks serve.
    fields:
      name: {type: str, required: true, description: "Its name, without a leading \"the\" or \"project\"."}
      goal: {type: str, description: "What it should achieve, in one sentence."}
      status:
        type: str
        enum: [planned, active, paused, completed, cancelled]
        default: active
        description: Use planned until work on it begins.
      due_on: {type: date, description: The deadline of the whole project.}
    primary_key: [name]

  Assignee:
    description: A person, team or software agent that can take on a task.
    fields:
      name: {type: str, required: true, description: "The fullest name known, never a pronoun."}
      kind:
        type: str
        enum: [person, team, agent]
        default: person
        description: Agent means a program.
      contact: {type: str, description: An email address or chat handle.}
    primary_key: [name]

relations:
  Assignment:
    description: Who is responsible for a task. A new assignee replaces the old one.
    objects:
      task: {type: Task, on_delete: cascade}
      assignee: {type: Assignee, on_delete: cascade}
    keys:
      one_assignee: [task]

  ProjectTask:
    description: The one project that a task belongs to.
    objects:
      task: {type: Task, on_delete: cascade}
      project: {type: Project, on_delete: cascade}
    keys:
      one_project: [task]

  Subtask:
    description: A task is a step of a larger one.
    objects:
      step: {type: Task, on_delete: cascade, description: The smaller task.}
      parent: {type: Task, on_delete: cascade, description: The task that it is part of.}
    keys:
      one_parent: [step]

  Prerequisite:
    description: A task cannot go on until another is done.
    objects:
      waiting: {type: Task, on_delete: cascade, description: The task that has to wait.}
      blocker: {type: Task, on_delete: cascade, description: The task that must be done first.}
    keys:
      pair: [waiting, blocker]
