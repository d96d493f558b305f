/* Words between commas that separate a subject from its verb are read as if they were in parentheses. */
#include "judge/statements/pattern.h"

bool find_interruption(struct token_span sentence, struct token_span *commas)
{
    return find(sentence,
                "^ (the|my|all|NUMBER) ((?! <finite>|<good>|<name>|<fails>) <noun-word>)+ "
                "[, (all|both|including|titled|named|with|at|now at|which (has|contains)|NUMBER) ((?! ,|"
                ";|:|dash|PATH|<auxiliary>|<good>|<fails>) _)+ ,] <adverb>* (?! PAST _) <finite>",
                commas);
}
