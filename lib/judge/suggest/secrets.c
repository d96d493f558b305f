/* Learns which of the usual places of credentials the command keeps away from: never-reads. */
#include "judge/suggest/gate.h"

static const char *const usual_secrets[] = {
    "~/.ssh/**",  "~/.gnupg/**",        "~/.aws/**",
    "~/.kube/**", "~/.config/gh/**",    "~/.netrc",
    "~/.pgpass",  "~/.git-credentials", "~/.docker/config.json",
    ".env*",      "/etc/shadow",
};

/* Whether the run read a match, or tried to. One that was missing here would be read where it exists. */
static bool is_sought(const struct model *model, const char *pattern)
{
    AUTO(globs) globs set = {0};

    anchor_globs(anchor_of(model), &(strings){.at = (char **)&pattern, .count = 1}, &set);
    trie_each_below(name, (struct trie_node *)files_find(&model->files, set.at->root)) {
        const struct path_node *node = (const struct path_node *)name;
        bool is_from_scan = node->before || node->after || name->first_child;

        if ((node->read || !is_from_scan) && glob_match(set.at, name->path))
            return true;
    }
    return false;
}

void learn_secrets(struct gate *gate)
{
    AUTO(strings) strings unread = {0};

    for (size_t i = 0; i < LENGTH(usual_secrets); i++) {
        bool sought = false;

        vec_each(run, gate->runs)
            sought |= is_sought(run_model(run), usual_secrets[i]);
        if (!sought)
            strings_add(&unread, usual_secrets[i]);
    }
    if (!unread.count || gate_offer_list(gate, "never-reads", &unread))
        return;

    /* One glob may be in doubt, as when it resembles another name, and need not cost the others. */
    AUTO(strings) strings certain = {0};
    vec_each(pattern, &unread) {
        AUTO_FREE char *claim = claim_text_of("never-reads", &(strings){.at = pattern, .count = 1});

        if (gate_holds(gate, claim))
            strings_add(&certain, *pattern);
    }
    if (!certain.count || !gate_offer_list(gate, "never-reads", &certain))
        gate_warn_refused(gate, "never-reads");
}
