/* The table of operations, as JSON. */
#include "api/handlers.h"
#include "api/render/reply.h"

static json_t *describe_fields(const struct field *fields)
{
    json_t *list = json_array();
    for (const struct field *field = fields; field->name; field++) {
        json_t *item = append_object(list);
        put_text(item, "name", field->name);
        put_text(item, "type", field_type_name(field->type));
        put_flag(item, "required", field->required);
        put_text(item, "help", field->help);
        if (field->choices) {
            json_t *choices = put_list(item, "choices");
            for (const char *const *choice = field->choices; *choice; choice++)
                append_text(choices, *choice);
        }
        if (field->items)
            put(item, "fields", describe_fields(field->items));
    }
    return list;
}

bool run_operations(struct call *call, const struct args *args, json_t *reply)
{
    (void)call;
    (void)args;
    json_t *list = put_list(reply, "operations");
    const struct operation *operation = NULL;
    for (size_t i = 0; (operation = operation_at(i)); i++) {
        json_t *item = append_object(list);
        put_text(item, "op", operation->name);
        put_text(item, "summary", operation->summary);
        put(item, "fields", describe_fields(operation->fields));
    }
    put(reply, "common", describe_fields(envelope_fields));
    return true;
}
