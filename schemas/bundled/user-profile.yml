xmd_version: v1
title: User profile
description: >-
  Lasting facts about a user and the people in their life, for a personal assistant. Record what the user
  states. Do not infer traits, and leave out hypotheticals, passing moods, passwords and account numbers.

objects:
  Person:
    description: The user, or someone the user knows. "I" and "me" mean the person whose is_user is true.
    fields:
      name:
        type: str
        required: true
        description: >-
          The fullest name known, without a title. Until the name is known, use "User" for the user and a
          label such as "User's sister" for others, and rename the record later.
      is_user: {type: bool, default: false, description: True only for the one whom this memory serves.}
      preferred_name: {type: str, description: What they like to be called.}
      pronouns: {type: str, description: "Only as stated, such as she/her."}
      born_on: {type: date, description: "The date of birth, only if day, month and year are all known."}
      city: {type: str, description: "Where they live now, not where they are visiting."}
      time_zone: {type: str, description: "An IANA name, such as Europe/Oslo."}
      languages: {type: str, description: "The languages they speak, separated by commas, the preferred first."}
      occupation: {type: str, description: Their present job title or field of study.}
      relation_to_user: {type: str, description: "What they are to the user, such as sister or manager."}
    primary_key: [name]

  Organization:
    description: An employer, school, club or other body that a person belongs to.
    fields:
      name: {type: str, required: true, description: "Its usual name, without a legal suffix such as Ltd."}
      kind:
        type: str
        enum: [company, school, public_body, club, other]
        description: Universities count as schools.
    primary_key: [name]

  Preference:
    description: How the user likes something to be. A change of mind updates the record on that topic.
    fields:
      topic:
        type: str
        required: true
        description: A short noun phrase that does not name the choice, such as "seat on flights".
      choice: {type: str, required: true, description: "What the user wants or avoids, with any conditions."}
      category:
        type: str
        enum: [communication, work, food, travel, health, shopping, leisure, other]
        description: Use communication for how the assistant should write or speak.
      strict:
        type: bool
        default: false
        description: True where an exception would do harm or give offence, as with an allergy.
      reason: {type: str, description: "Why, if the user said."}
    primary_key: [topic]

  Goal:
    description: Something that the user means to achieve over weeks or longer.
    fields:
      title: {type: str, required: true, description: "The outcome, verb first, such as \"run a marathon\"."}
      status:
        type: str
        enum: [active, paused, achieved, abandoned]
        default: active
        description: Change it only when the user reports a change.
      target_date: {type: date, description: "The day to reach it by, if one was named."}
      progress: {type: str, description: The latest progress that was reported.}
    primary_key: [title]

  Event:
    description: Something notable that happened or is planned. Two events may share a title.
    fields:
      title: {type: str, required: true, description: "What it is, in a few words."}
      date:
        type: date
        description: Its first day. Count words such as "yesterday" from the time of the message.
      approximate_time: {type: str, description: "When it is, if the day is unknown, such as \"spring 2019\"."}
      place: {type: str, description: Where it takes place.}
      details: {type: str, description: What else is worth recalling.}
    primary_key: []

relations:
  Affiliation:
    description: A person now works at, studies at or belongs to an organization. Unlink it when they leave.
    objects:
      person: {type: Person, on_delete: cascade}
      organization: {type: Organization, on_delete: cascade}
    keys:
      pair: [person, organization]

  Attendance:
    description: A person took part in an event, or will.
    objects:
      person: {type: Person, on_delete: cascade}
      event: {type: Event, on_delete: cascade}
    keys:
      pair: [person, event]
