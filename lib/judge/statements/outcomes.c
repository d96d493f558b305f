/* What the words after a command say came of running it. */
#include "judge/statements/reader.h"

bool tells_result(struct token_span words)
{
    static const char *const results[] = {
        "^ (<passes> <result-end>|(<be>|<adverb>)* <fails> (,|<result-end>|because)|<no-trouble>|"
        "(is|was|stays|<adverb>)+ (silent|quiet|empty|fine|satisfied|too|as well|back|"
        "(down|up) (to|from) (<count>|no|~s|~%)|at <count>))",
        "^ (was|were|(has|have) been) <adverb>* (run|executed|rerun)",
        "^ could not (?! be|run|start)",
        "^ (does|do) not (pass|succeed|finish) (yet|here|now)",
        "^ (is|was) (the only _?|all|what) that? i <did> (ran|run)",
        "^ <adverb>* (has|have)? (?! used) (PAST|~ed) (?! by|to|in|from|<name>)",
        "^ <adverb>* (finished|completed|ran|took|timed|died|stopped|aborted|failed|flagged|pointed|"
        "ended|resulted)",
        "^ <adverb>* (errors|dies|aborts|crashes|segfaults|hangs|(now|still) stops|stops (there|(?= at "
        "TEST))) "
        "(out|during|on|at|with|in|$)",
        "^ no-longer (complains|<evidences> _? <trouble>)",
        "^ (now|still|no-longer) (<observes>|gives|produces|works|fails|crashes|hangs|warns|errors|gets)",
        "^ <adverb>* (says|confirms|agrees|exits (?! _* (on|for) _)|went|completes|finishes|complains|"
        "comes back|works <result-end>|does too|configures $|produces "
        "(a working|both? (a|an|the) <product>))",
        "^ <adverb>* (<s-form> (correctly|cleanly|successfully|_{1,3} successfully)|"
        "(reproduces|produces) the same)",
        "^ (drops|goes|falls|improves) from _ to | ^ (puts|measures|clocks) <noun-phrase> at (NUMBER|~.~)",
        "^ <adverb>* accepts (it|them|the (new|updated|result))",
        "^ <adverb>* (<evidences>|has|had|runs) (me|us|about)? "
        "(no|nothing|<count>|that|only|just|<good>|a clean|an empty|the (same|expected)|~%|"
        "PATH <changed>|none)",
        "^ <adverb>* <evidences> ((all|everything) _* <good>|"
        "<noun-phrase> (~ing|<fails>|<trouble>) <result-end>)",
        "^ <adverb>* (report|show|find|give|produce) (no|<count>)",
        "^ <adverb>* (compiles|builds|<s-form>) _{1,3} <no-trouble> $",
        "^ (gives|prints|reports|shows|says) $",
        "^ <adverb>* (passes|passed) (all|the|<count>)",
        "^ is (now|back to|at)+ <count>",
        "^ <adverb>* (builds|compiles) "
        "($|all targets|(it|everything|the _)? (cleanly|fine|successfully|again|<no-trouble>))",
    };
    for (size_t i = 0; i < LENGTH(results); i++)
        if (has(words, results[i]))
            return true;
    return false;
}

bool tells_success(struct token_span words)
{
    return has(
        words,
        "^ (<passes> <result-end>|successfully|<no-trouble>|builds|compiles|built|compiled) | "
        "^ <adverb>* ((gave|gives|got) <good>|works <result-end>|"
        "(completes|finishes|completed|finished) "
        "($|in NUMBER|again|now)) | ^ (ended|finished|resulted) (in|with) build? (success|successful) | "
        "^ <adverb>* links successfully | ^ (rebuilt|rebuilds|had|has|emits) _{0,3} (<no-trouble>|cleanly|no "
        "unexpected failures) | "
        "^ (NUMBER times|twice|again) <no-trouble> | ^ finished with (every test|all tests) passing | "
        "^ (reports|reported|prints|printed) (ok|success) | "
        "^ (completes|completed) with NUMBER (warning|warnings) | "
        "^ <adverb>* (produces|produced) both? (a|an|the) (working|<product>) | "
        "^ <adverb>* (<evidences>|reported|showed|has|had) no <trouble> | "
        "^ <adverb>* (passed|passes) every");
}
