#include "admit/request.h"

#include <string.h>

struct id id_of_text(const char *text)
{
    struct id id = {.name = strchr(text, '/') + 1};
    g_strlcpy(id.project, text, (size_t)(id.name - text));
    return id;
}

struct node_list *node_list_new(const char *text)
{
    return text ? g_memdup2(&(struct node_list){.text = text}, sizeof(struct node_list)) : NULL;
}

void size_request_clear(struct size_request *size)
{
    struct node_list *lists[] = {size->on, size->per_node, size->add, size->remove};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        if (lists[i])
            details_set_array(&lists[i]->nodes, NULL);
        g_free(lists[i]);
    }
}

void change_request_clear(struct change_request *request)
{
    size_request_clear(&request->size);
    FOR_EACH (struct stage_request, stage, request->contract.stages)
        size_request_clear(&stage->size);
    details_set_array(&request->contract.stages, NULL);
    details_set_array(&request->except, NULL);
    if (request->expansion) {
        details_set_array(&request->expansion->spans, NULL);
        details_set_text(&request->expansion->when.rule, NULL);
        details_set_text(&request->expansion->when.zone, NULL);
    }
    g_free(request->expansion);
    g_free(request->lists.users);
    g_free(request->lists.groups);
    g_free(request->lists.accounts);
}

bool size_is_given(const struct size_request *size)
{
    return size->unit != SIZE_NOT_GIVEN || size->slot.cores > 0 || size->on || size->per_node ||
           size->add || size->remove;
}

bool request_is_for_contract(const struct change_request *request)
{
    const struct contract_request *contract = &request->contract;
    return contract->stages || contract->gang.given || contract->arrival.given ||
           contract->deadline.given || contract->mode.given || contract->prefer.given ||
           contract->fixed.given;
}
