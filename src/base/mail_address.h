/* Addresses for mail. */
#ifndef EARMARK_BASE_MAIL_ADDRESS_H
#define EARMARK_BASE_MAIL_ADDRESS_H

#include "base/failure.h"

/* Accepts one bare address in ASCII, which is then safe in a header and in an SMTP command. */
bool mail_address_check(const char *text, struct failure *failure);

#endif
