xmd_version: v1
title: Research
description: >-
  Questions under study, the sources read and the claims that they support or dispute. Keep what a source
  says apart from what is believed, and never supply a citation detail that the text does not give.

objects:
  Topic:
    description: A subject that groups sources and questions.
    fields:
      name: {type: str, required: true, description: "The field's usual term, with abbreviations spelled out."}
      summary: {type: str, description: "What is known so far, in a few sentences."}
    primary_key: [name]

  Question:
    description: Something that the research sets out to answer.
    fields:
      text: {type: str, required: true, description: One question that makes sense without its context.}
      status:
        type: str
        enum: [open, answered, dropped]
        default: open
        description: It stays open while the answer is tentative.
      answer: {type: str, description: "The best answer so far, with its caveats."}
    primary_key: [text]

  Source:
    description: A paper, book, page or other work that can be cited.
    fields:
      title: {type: str, required: true, description: "The full title as published, without quotation marks."}
      kind:
        type: str
        enum: [paper, preprint, book, report, web_page, dataset, software, talk, interview, other]
        description: Use paper only for work published in a journal or in proceedings.
      year: {type: int, description: The year of publication.}
      venue: {type: str, description: "The journal, conference, publisher or site."}
      url: {type: str, description: "Its address, exactly as given."}
      doi: {type: str, description: "The bare DOI, starting with \"10.\"."}
      summary: {type: str, description: "Its method and main result, in a few sentences."}
      limitations: {type: str, description: "Weaknesses that bear on trust, such as a small sample."}
    primary_key: [title]

  Author:
    description: A person or organisation that wrote a source.
    fields:
      name: {type: str, required: true, description: "The fullest name known, given name first. No \"et al.\"."}
      affiliation: {type: str, description: Their latest known institution.}
    primary_key: [name]

  Claim:
    description: One assertion that evidence could support or dispute. Split a compound statement.
    fields:
      statement:
        type: str
        required: true
        description: One sentence that stands alone, keeping its numbers, units and conditions.
      status:
        type: str
        enum: [unverified, supported, disputed, refuted]
        default: unverified
        description: The researcher's verdict, not the source's own confidence.
    primary_key: [statement]

  Excerpt:
    description: A passage copied from a source.
    fields:
      quote: {type: str, required: true, description: "The exact words, never a paraphrase."}
      location: {type: str, description: "The page, section, table or timestamp."}
    primary_key: []

relations:
  Authorship:
    description: An author wrote a source, alone or with others.
    objects:
      author: {type: Author, on_delete: cascade}
      source: {type: Source, on_delete: cascade}
    keys:
      pair: [author, source]

  Citation:
    description: One source refers to another.
    objects:
      citing: {type: Source, on_delete: cascade, description: The work that holds the reference.}
      cited: {type: Source, on_delete: cascade, description: The work that is referred to.}
    keys:
      pair: [citing, cited]

  Coverage:
    description: A source deals with a topic at length, not in passing.
    objects:
      source: {type: Source, on_delete: cascade}
      topic: {type: Topic, on_delete: cascade}
    keys:
      pair: [source, topic]

  Inquiry:
    description: A question belongs to a topic.
    objects:
      question: {type: Question, on_delete: cascade}
      topic: {type: Topic, on_delete: cascade}
    keys:
      pair: [question, topic]

  Support:
    description: A source gives evidence for a claim.
    objects:
      source: {type: Source, on_delete: cascade}
      claim: {type: Claim, on_delete: cascade}
      excerpt: {type: Excerpt, on_delete: nullify, description: "The passage that shows it, if one was quoted."}
    keys:
      pair: [source, claim]

  Dispute:
    description: A source gives evidence against a claim. Silence on the claim is not a dispute.
    objects:
      source: {type: Source, on_delete: cascade}
      claim: {type: Claim, on_delete: cascade}
      excerpt: {type: Excerpt, on_delete: nullify, description: "The passage that shows it, if one was quoted."}
    keys:
      pair: [source, claim]

  Relevance:
    description: A claim helps to answer a question.
    objects:
      claim: {type: Claim, on_delete: cascade}
      question: {type: Question, on_delete: cascade}
    keys:
      pair: [claim, question]
