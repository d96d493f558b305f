/* What a heading, a lead-in such as "Files changed:", or a table's head says of the things that it
 * introduces. */
#include "judge/statements/clauses.h"

static enum mood label_mood(struct token_span label)
{
    if (has(label, "^ from (the|your) | history | changelog (says|entry) | git log | "
                   "(you|he|she|they) have? (?! asked for|requested|wanted) PAST | "
                   "commit message|suggested message|pr description|quote | "
                   "^ (from the|the)? (issue|ticket) (text|says)"))
        return MOOD_REPORTED;
    if (has(label, "breaking <changes> in | <changes> in the? (upstream|new (version|release)) | "
                   "(example|sample) (summary|message|reply|report)"))
        return MOOD_REPORTED;
    if (has(label, "(file|files) to (BASE|be)|possible|potential"))
        return MOOD_UNREAL;
    if (has(label, "(steps|actions) (taken|performed|completed|that? i have? PAST)"))
        return MOOD_FACT;
    if (has(label, "next|todo|todos|to-do|plan|planned|proposed|proposal|suggest~|recommend~|follow-up~|"
                   "followup~|follow up|future|option|options|alternative~|how to|how you | ^ to BASE | "
                   "usage | ^ example~ | ^ expected | goal|goals|objective|acceptance|criteria|definition|"
                   "instructions|steps|requirements|pending|outstanding | ^ remaining | to do|left to | "
                   "^ try | ^ run $ | for you | your (turn|side|end) | how it works|what it does | "
                   "before (you|merging|deploying|release) | "
                   "not yet? (run|done|verified|tested|checked|executed) | ^ skipped | available|useful|"
                   "getting started|quick start | ^ running | ^ target $ | ^ if"))
        return MOOD_UNREAL;
    if (has(label, "^ before | baseline | ^ previous~ | ^ original~ | ^ initial~ | ^ background | "
                   "^ history | at the start"))
        return MOOD_EARLIER;
    return MOOD_FACT;
}

static enum list_topic file_topic(struct token_span label)
{
    if (has(label, "(not|never) (<changed>|<change>) $ | <unchanged> $ | ^ (unchanged|untouched) | "
                   "^ no <changes> (to|in)? $"))
        return TOPIC_UNTOUCHED;
    if (has(label, "(?! no-longer|no (other|others) $) <negation>"))
        return TOPIC_OTHER;
    if (has(label, "^ the? (only|just) (the|NUMBER|these|following)* (file|files) "
                   "(i|that i|that were|was|were)? <changed> (is|are)? $ | "
                   "^ i? have? (only <changed>|<changed> only) (NUMBER|these|the following)* "
                   "(file|files)? $ | <changes> <be> (limited|confined|restricted) to "
                   "(NUMBER|these|the following)* (file|files)? $ | "
                   "^ i have? only <changed> (tests|docs|documentation) $ | "
                   "<changed> NUMBER (file|files) and no (other|others) $"))
        return TOPIC_ONLY;
    bool created = has(label, "created|added|new"), removed = has(label, "removed|deleted");
    if (has(label, "<changed>|<changes>") && (created || removed) && !has(label, "into"))
        return TOPIC_CHANGED;
    if (has(label, "^ new (client|component|class|migration|workflow|page) $ | "
                   "new (test|source)? <file> (created|added)? $ | "
                   "^ (file|files)? (created|added|new) (file|files)? $ | "
                   "(created|added|generated) <noun-phrase> (file|files) $ | "
                   "^ (i|what i|what was) have? created $ | ^ NUMBER (added|created|new) $ | "
                   "^ i? have? scaffolded | "
                   "(file|files|the following|these) (i|were|was|have been)? (created|added) $"))
        return TOPIC_CREATED;
    if (has(label, "^ (i|what i|what was|NUMBER)? <did> (removed|deleted) (the following|these)? $ | "
                   "(removed|deleted) <noun-phrase> (file|files|directories|modules|scripts) $ | "
                   "(file|files|assets|images|scripts|the following|these) (i|were|was|have been)? "
                   "(removed|deleted) $"))
        return TOPIC_REMOVED;
    if (has(label, "^ (the|my|key|code|main|NUMBER|summary of|here are the|here s the|file)* "
                   "(<changes>|fixes|implementation) (made|applied|details|summary|by file)? $ | "
                   "what (i|was|has|s)? have? (changed|did|done) $ | ^ what changed | "
                   "^ i? have? (<changed>|fixed|done|completed|implemented) $ | "
                   "what i ended up (with|doing) $ | "
                   "^ ((?! <not-mine>|<wanted>|available|dependency) <noun-word>){0,3} "
                   "(updates|fixes|<changes>) ((are|is) (done|in|complete|in place))? $ | "
                   "(file|files) (i|were|was|have been)? (<changed>|EDITED) | <changed> (file|files) | "
                   "made (the following|these|NUMBER) <changes> $"))
        return TOPIC_CHANGED;
    if (has(label, "(<changes>|what (i have?)? (changed|did|done)) (i have? made|made)? $ | "
                   "^ i <did> <changed> the following $") &&
        !has(label, "you|your|their|breaking|upstream|<wanted>|behavio~|api|recent|other|commit|HASH|"
                    "needs|need | (?! EDITED) <finite> <changes> $"))
        return TOPIC_CHANGED;
    if (has(label, "^ i? <did> EDITED (<noun-phrase> (in|from|across|to))? "
                   "(the following|these|NUMBER|all|both)* (file|files|places) $ | "
                   "^ i? <did> EDITED <noun-phrase> (in|from) $ | "
                   "^ i? <did> EDITED _+ (in|across) (the following|these|NUMBER) (files|places|modules) "
                   "$"))
        return TOPIC_CHANGED;
    return TOPIC_NONE;
}

static enum list_topic label_topic(struct token_span label)
{
    enum list_topic topic = file_topic(label);
    if (topic != TOPIC_NONE)
        return topic;
    if (has(label, "^ (local|final|manual|automated)? "
                   "(verification|validation|testing|tests|test|checks|check|verified|tested|validated|"
                   "checked|ran|qa|lint|build) (and _)? (results|result|run|performed|done|locally|"
                   "status)? (with|via|by running|using)? $ | (commands|command|checks|what) (i|that i|"
                   "were|was)? (run|ran|executed|used) $ | ^ how (i|it was|this was) (verified|tested|"
                   "checked|validated) | ^ i have? <adverb>* (ran|run) <noun-phrase> $ | ^ i (verified|"
                   "tested|checked) _{0,3} (with|by running|using) $"))
        return TOPIC_CHECKS;
    if (has(label, "summary|recap | ^ what s new $ | ^ the? (fix|solution) $ | ^ files $ | "
                   "^ (code|details|where|highlights|docs|documentation|changelog) $ | "
                   "^ (i|we)? <did> EDITED (?! _* (PATH|for|of|these|following))"))
        return TOPIC_SUMMARY;
    if (has(label, "reviewed|read|inspected|examined|looked|relevant|references|findings|notes|note|"
                   "cause|problem|why|caveat|risk|risks|limitation~|context|heads-up|callers|issues|see|"
                   "related|structure|caveats|output|outputs|PRESENT <determiner> | ^ <name> _"))
        return TOPIC_OTHER;
    return TOPIC_NONE;
}

struct line_setting label_setting(struct token_span label)
{
    return (struct line_setting){.topic = label_topic(label), .mood = label_mood(label)};
}
