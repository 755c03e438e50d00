#include "place/witness.h"

static void free_placement(void *placement)
{
    g_array_unref(placement);
}

void board_init(struct board *board, const struct calendar *calendar)
{
    *board = (struct board){
        .calendar = calendar,
        .placements = g_hash_table_new_full(NULL, NULL, NULL, free_placement),
        .wants = g_array_new(FALSE, FALSE, sizeof(struct want)),
    };
}

static void copy_placement(void *promise, void *placement, void *placements)
{
    g_hash_table_insert(placements, promise, g_array_copy(placement));
}

void board_copy(struct board *copy, const struct board *board)
{
    board_init(copy, board->calendar);
    copy->subject = board->subject;
    copy->replaced = board->replaced;
    g_hash_table_foreach(board->placements, copy_placement, copy->placements);
    g_array_append_vals(copy->wants, board->wants->data, board->wants->len);
}

void board_clear(struct board *board)
{
    g_hash_table_unref(board->placements);
    g_array_unref(board->wants);
}

GArray *board_edit(struct board *board, const struct promise *promise)
{
    GArray *placement = g_hash_table_lookup(board->placements, promise);
    if (placement)
        return placement;
    GArray *stored = terms_table(&promise->terms, DETAIL_PLACEMENT);
    placement = stored && promise != board->subject ? g_array_copy(stored) : placement_new();
    if (promise->terms.kind == KIND_LEASE)
        FOR_EACH (struct piece, piece, placement)
            piece->end = promise->held_until;
    g_hash_table_insert(board->placements, (void *)promise, placement);
    return placement;
}

void board_holdings_of(const struct board *board, const struct promise *promise, int64_t start,
                       int64_t end, GArray *holdings)
{
    const GArray *placement = g_hash_table_lookup(board->placements, promise);
    if (!placement && promise != board->subject)
        placement = terms_table(&promise->terms, DETAIL_PLACEMENT);
    if (!placement)
        return;
    for (guint i = placement_after(placement, &promise->terms, start); i < placement->len; i++) {
        struct holding holding = {promise, g_array_index(placement, struct piece, i)};
        if (holding.piece.start >= end)
            break;
        if (promise->terms.kind == KIND_LEASE)
            holding.piece.end = promise->held_until;
        if (holding.piece.end > start && !piece_is_empty(&holding.piece))
            g_array_append_val(holdings, holding);
    }
}

GArray *board_holdings(const struct board *board, int64_t start, int64_t end)
{
    g_autoptr(GPtrArray) promises = g_ptr_array_new();
    agenda_during(&board->calendar->agenda, start, end, promises);
    GArray *holdings = g_array_sized_new(FALSE, FALSE, sizeof(struct holding), 2 * promises->len);
    if (board->subject)
        board_holdings_of(board, board->subject, start, end, holdings);
    for (guint i = 0; i < promises->len; i++)
        if (promises->pdata[i] != board->replaced)
            board_holdings_of(board, promises->pdata[i], start, end, holdings);
    return holdings;
}

void board_lift(struct board *board, const struct holding *holding, const GArray *nodes,
                bool wanted)
{
    const struct piece *piece = &holding->piece;
    placement_remove(board_edit(board, holding->promise), piece->start, piece->end, nodes);
    if (wanted)
        board_want(board, holding->promise, piece->start, piece->end, ranges_total(nodes));
}

void board_want(struct board *board, const struct promise *promise, int64_t start, int64_t end,
                int64_t slots)
{
    struct want want = {promise, MAX(start, board->calendar->now), end, slots};
    if (slots > 0 && want.start < end)
        g_array_append_val(board->wants, want);
}

const GArray *promise_pin(const struct promise *promise)
{
    const GArray *on = terms_table(&promise->terms, DETAIL_ON);
    return on ? on : terms_table(&promise->terms, DETAIL_WITHIN);
}

bool promise_fluid(const struct promise *promise)
{
    const struct terms *terms = &promise->terms;
    return !terms_table(terms, DETAIL_SHARES) &&
           (terms->kind == KIND_OUTAGE || terms_details(terms)->flexible);
}

bool holding_movable(const struct holding *holding, int64_t now)
{
    return !terms_table(&holding->promise->terms, DETAIL_SHARES) &&
           (holding->piece.start > now || promise_fluid(holding->promise));
}

bool holding_yields(const struct holding *holding, int64_t now)
{
    const struct promise *promise = holding->promise;
    return promise->terms.kind == KIND_RESERVATION && promise->holder->leases > 0 &&
           holding->piece.start <= now && !terms_table(&promise->terms, DETAIL_SHARES);
}

struct claim board_claim(const struct board *board, const struct promise *promise, int64_t start,
                         int64_t end, int64_t slots)
{
    enum kind kind = promise->terms.kind;
    return (struct claim){start,
                          end,
                          kind == KIND_OUTAGE ? NULL : promise->holder,
                          kind,
                          calendar_slot(board->calendar, &promise->terms),
                          slots};
}
