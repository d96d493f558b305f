#include "judge/statements/verbs.h"

#include <pthread.h>

#include "base/map.h"
#include "judge/statements/names.h"

/* Each word is a base form, with any irregular past forms after colons. */
static const char *const verb_lists[] = {
    [VERB_OTHER] =
        "accept allow assume avoid be become:became begin:began break:broke:broken bring:brought call "
        "catch:caught cause choose:chose come:came commit compare contain cover crash decide depend "
        "do:did:done emit ensure exist exit expect explain fail find:found follow get:got go:went:gone "
        "happen hang:hung hold:held include inspect keep:kept know:knew leave:left let live load look match "
        "mean:meant mention mirror need note notice open parse pass prevent print produce push raise "
        "read:read reflect reject remain report require return review say:said see:saw:seen seem send:sent "
        "show:shown stay stop succeed suggest tell:told think:thought throw:threw trace try want work "
        /* Any other verb may be taken for an edit, so those of looking, thinking and telling are all here. */
        "analyse analyze ask browse cite count debug describe detect diagnose diff discover discuss "
        "encounter evaluate examine experiment explore flag glance grep hit:hit identify ignore "
        "investigate isolate learn locate miss observe outline overlook peek pinpoint preserve probe "
        "propose realise realize recommend rely reread:reread retain rule search skim spot step study "
        "summarise summarize survey suspect track trigger uncover view visit wait walk watch consider "
        "consult assess plan attempt intend hope believe claim state stage stash cross-check eyeball "
        "emulate imitate mimic borrow reuse model base untrack adopt prefer recall recognise recognize "
        "chase hunt pore comb sift contrast rediscover disregard spare reference respect honour honor "
        "leverage question calculate compute determine establish highlight bisect query deduce infer "
        "conclude estimate guess judge revisit recheck re-check peruse trust obey heed favour favor "
        "pick select triage pursue attribute blame "
        /* These are here only for their irregular forms. */
        "lose:lost grow:grew:grown lead:led sit:sat stand:stood fall:fell:fallen eat:ate spend:spent "
        "forget:forgot:forgotten understand:understood dig:dug rise:rose blow:blew bite:bit",
    [VERB_RUN] = "run:ran rerun:reran execute invoke launch use",
    [VERB_CHECK] =
        "verify check confirm test validate build:built compile lint reproduce benchmark measure preview "
        "profile start install exercise double-check type-check typecheck syntax-check sanity-check "
        "smoke-test spot-check rebuild:rebuilt recompile retest shut:shut time scan audit",
    [VERB_EDIT] =
        "adapt adjust align alter amend annotate augment bump change clarify clean comment configure "
        "correct deduplicate dedupe document downgrade edit enhance expand extend fill fix flesh format "
        "harden improve instrument modernise modernize modify optimise optimize overhaul "
        "overwrite:overwrote:overwritten parameterise parameterize parametrize patch point polish "
        "redo:redid refactor refine reformat refresh regenerate reindent reorder reorganise reorganize "
        "repair restructure revamp revise reword rework rewrite:rewrote:rewritten shorten simplify sort "
        "streamline strengthen sync teach:taught tidy tighten touch trim tune tweak update upgrade "
        "write:wrote:written loosen relax weaken slim rewire repoint rearrange redesign restyle retype "
        "rephrase reflow shrink:shrank:shrunk populate generalise generalize prune localise localize "
        "lint-fix autofix recreate reconfigure declutter tailor untangle unbreak unnest reconcile "
        "rebalance retarget retune reshape recode rejig redraft tabulate proofread:proofread prettify "
        "minify vectorise vectorize parallelise parallelize modularise modularize de-duplicate deflake "
        "de-flake re-encode condense lengthen freshen empty gut speed:sped massage resync spruce",
    [VERB_INSERT] =
        "exclude address append apply attach await bind:bound bound cache cap cast:cast centralise "
        "centralize clamp collapse debounce declare decouple decrease default defer define deprecate "
        "disable eliminate embed enable enforce escape export expose flatten flip gate give:gave guard "
        "handle hoist hook import increase initialise initialize inject inline insert integrate invert "
        "list lock lower make:made mark memoise memoize mock mount narrow normalise normalize pin place "
        "plug plumb prepend protect put:put quote raise record reduce register reimplement release "
        "reset:reset resolve restrict revert route sanitise sanitize save set:set silence skip solve "
        "standardise standardize stub suppress switch thread turn uncomment unify unpin unskip widen "
        "wire wrap xfail stick:stuck slip toggle bundle encode hardcode hard-code backport bake batch "
        "chain instantiate interpolate override:overrode paginate propagate reinstate scope seed "
        "serialise serialize throttle truncate unwrap take:took:taken cut:cut strip restore log filter "
        "subscribe unsubscribe forward-declare translate freeze:froze:frozen bend:bent feed:fed "
        "spread:spread weave:wove:woven unfreeze:unfroze hide:hid:hidden shift reverse bolt tack "
        "sprinkle splice slot nest indent dedent prefix sandbox shim polyfill whitelist allowlist "
        "blacklist unexport unset:unset coerce double halve",
    [VERB_ADD] = "add introduce implement",
    [VERB_CREATE] = "create generate scaffold author draft",
    [VERB_REMOVE] = "remove delete drop erase purge retire nuke wipe scrap ditch axe unlink trash zap toss",
    [VERB_MOVE] = "move rename relocate convert port migrate",
    [VERB_COPY] = "copy duplicate",
    [VERB_EXTRACT] = "extract split:split factor pull merge fold consolidate combine lift",
    [VERB_REPLACE] = "replace swap substitute",
};

static const char not_gerunds[] =
    "string substring docstring during warning morning evening spring sibling ceiling pending according "
    "regarding concerning trailing underlying offending outstanding interesting surprising confusing "
    "billing pricing staging heading padding mapping binding";

/* It is built once, and lasts as long as the process. */
static struct map forms;

static void add_form(char *word, struct verb verb, enum verb_form form)
{
    verb.form = form;
    *(struct verb *)map_make(&forms, bytes_of(word), sizeof(verb)) = verb;
    free(word);
}

/* It adds every spelling that a rule of English could give. The wrong ones never occur. */
static void add_regular_forms(struct verb verb)
{
    const char *base = verb.base;
    int stem = (int)strlen(base) - 1;
    char last = base[stem];
    add_form(xstrdup(base), verb, FORM_BASE);
    add_form(xprintf("%s%s", base, strchr("hosx", last) ? "es" : "s"), verb, FORM_THIRD_PERSON);
    add_form(xprintf("%s%s", base, last == 'e' ? "d" : "ed"), verb, FORM_PAST);
    add_form(xprintf("%s%ced", base, last), verb, FORM_PAST);
    add_form(xprintf("%.*sing", last == 'e' ? stem : stem + 1, base), verb, FORM_GERUND);
    add_form(xprintf("%s%cing", base, last), verb, FORM_GERUND);
    if (last == 'y') {
        add_form(xprintf("%.*sies", stem, base), verb, FORM_THIRD_PERSON);
        add_form(xprintf("%.*sied", stem, base), verb, FORM_PAST);
    }
}

static void add_verbs(void)
{
    for (enum verb_class class = VERB_OTHER; class < LENGTH(verb_lists); class ++) {
        AUTO_FREE char *list = xstrdup(verb_lists[class]);
        for (char *rest = list, *entry; (entry = strsep(&rest, " "));) {
            struct verb verb = {.class = class, .base = map_put(&forms, bytes_of(strsep(&entry, ":")))->key};
            add_regular_forms(verb);
            while (entry)
                add_form(xstrdup(strsep(&entry, ":")), verb, FORM_PAST);
        }
    }
}

struct verb verb_lookup(const char *word)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_verbs);
    const struct verb *verb = map_get(&forms, bytes_of(word));
    if (!verb && (starts_with(word, "re-") || starts_with(word, "auto-") || starts_with(word, "hand-")))
        verb = map_get(&forms, bytes_of(strchr(word, '-') + 1));
    if (verb)
        return *verb;
    if (strlen(word) > strlen("need") && ends_with(word, "ed") && !ends_with(word, "eed") &&
        !starts_with(word, "un"))
        return (struct verb){.class = VERB_OTHER, .form = FORM_PAST, .base = ""};
    if (strlen(word) > strlen("thing") && ends_with(word, "ing") && !ends_with(word, "thing") &&
        !strchr(word, '-') && !word_listed(not_gerunds, bytes_of(word)))
        return (struct verb){.class = VERB_OTHER, .form = FORM_GERUND, .base = ""};
    return (struct verb){.base = ""};
}
