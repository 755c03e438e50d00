#include "base/mail_address.h"

#include <string.h>

#include "base/text.h"

enum {
    MAX_ADDRESS_BYTES = 254
};

bool mail_address_check(const char *text, struct failure *failure)
{
    return (strlen(text) <= MAX_ADDRESS_BYTES &&
            g_regex_match_simple("\\A[A-Za-z0-9_][A-Za-z0-9_.+='-]*@[A-Za-z0-9][A-Za-z0-9.-]*\\z",
                                 text, 0, 0)) ||
           invalid(failure, "%s is not one plain address, such as ann@example.org",
                   quote(text).text);
}
