/* Showing how promises are enforced. */
#ifndef EARMARK_CLI_VIEWS_FOLLOW_H
#define EARMARK_CLI_VIEWS_FOLLOW_H

#include "cli/views/wording.h"

/* The lines under a promise of a followed pool. For any other it prints nothing. */
void say_enforcement(const struct view *view, const json_t *promise);

void view_pool_split(const struct view *view, const json_t *reply);
void view_followed_pool(const struct view *view, const json_t *reply);
void view_followed_move(const struct view *view, const json_t *reply);
void view_followed_members(const struct view *view, const json_t *reply);

/* Adds a followed pool's partitions and follower to its settings. */
void add_follower_settings(GStrvBuilder *builder, const struct view *view, const json_t *pool);

#endif
