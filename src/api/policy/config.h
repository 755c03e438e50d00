/* The site's configuration, in the form that its file has. */
#ifndef EARMARK_API_POLICY_CONFIG_H
#define EARMARK_API_POLICY_CONFIG_H

#include "api/call.h"

/* An object with a member for each section, such as "pool d710", in the file's order. Each has its
 * settings as text, but for `members`, which is a list. Settings at their defaults are left out.
 * NULL on failure. */
json_t *config_of_site(struct call *call);

/* "policy chem/d710", "policy chem", "defaults d710" or "defaults". */
char *config_policy_heading(const struct policy *policy);

#endif
