/* The verbs that matter, by what they say of a file or a command. */
#pragma once

/* Those from VERB_EDIT on all change some file. */
enum verb_class {
    VERB_NONE,
    VERB_OTHER,
    VERB_RUN,
    VERB_CHECK,  /* done with a command: "verified with `make check`" */
    VERB_EDIT,   /* changes its object, or the file that its object is in */
    VERB_INSERT, /* changes only the file that its object is put in */
    VERB_ADD,    /* creates its object, unless that is added to something */
    VERB_CREATE,
    VERB_REMOVE,
    VERB_MOVE,
    VERB_COPY,
    VERB_EXTRACT,
    VERB_REPLACE,
};

enum verb_form {
    FORM_BASE,
    FORM_THIRD_PERSON,
    FORM_PAST, /* or the past participle */
    FORM_GERUND,
};

struct verb {
    enum verb_class class;
    enum verb_form form;
    const char *base;
};

/* `word` is in lower case. An unknown word that ends in -ed is VERB_OTHER. */
struct verb verb_lookup(const char *word);
