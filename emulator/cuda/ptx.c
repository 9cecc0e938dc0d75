/* Just enough PTX to find a kernel and lay out its parameters. */
#include <stdlib.h>
#include <string.h>

#include "cuda/module.h"

#define SPACE " \t\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$%"

void ptx_strip_comments(char *ptx)
{
    while ((ptx = strchr(ptx, '/'))) {
        const char *end = ptx[1] == '*' ? strstr(ptx + 2, "*/") : NULL;
        size_t length = ptx[1] == '/' ? strcspn(ptx, "\n") : end ? (size_t)(end + 2 - ptx) : 0;

        memset(ptx, ' ', length);
        ptx++;
    }
}

const char *ptx_find_entry(const char *ptx, const char *name)
{
    while ((ptx = strstr(ptx, ".entry"))) {
        ptx += strlen(".entry");
        ptx += strspn(ptx, SPACE);

        size_t length = strspn(ptx, NAME_CHARACTERS);

        if (!name || (length == strlen(name) && strncmp(ptx, name, length) == 0))
            return ptx + length;
    }
    return NULL;
}

/* Adds the parameter declared between @text and @end, such as ".param .align 8 .b8 name[24]". */
static bool add_param(Signature *signature, const char *text, const char *end)
{
    unsigned long type_bytes = 0, alignment = 0, count = 1;

    for (; text < end; text++) {
        if (*text == '[')
            count = strtoul(text + 1, NULL, 0);
        else if (strncmp(text, ".align", 6) == 0 && type_bytes == 0)
            alignment = strtoul(text + 6, NULL, 0); /* after the type, it is the pointee's */
        else if (*text == '.' && type_bytes == 0 && strspn(text + 1, "busf") > 0)
            type_bytes = strtoul(text + 1 + strspn(text + 1, "busf"), NULL, 10) / 8;
    }
    if (type_bytes == 0 || type_bytes > 16 || count > MAX_PARAM_BYTES ||
        alignment > MAX_PARAM_BYTES || signature->n_params == MAX_PARAMS)
        return false;

    uint64_t offset = round_up(signature->bytes, alignment ?: type_bytes);

    if (offset + count * type_bytes > MAX_PARAM_BYTES)
        return false;
    signature->params[signature->n_params].offset = offset;
    signature->params[signature->n_params++].bytes = count * type_bytes;
    signature->bytes = offset + count * type_bytes;
    return true;
}

bool ptx_parse_signature(const char *text, Signature *signature)
{
    signature->n_params = signature->bytes = 0;
    text += strspn(text, SPACE);
    if (*text != '(' || text[1 + strspn(text + 1, SPACE)] == ')')
        return true;
    while (*text != ')') {
        const char *end = text + 1 + strcspn(text + 1, ",)");

        if (!*end || !add_param(signature, text + 1, end)) {
            signature->n_params = signature->bytes = 0;
            return false;
        }
        text = end;
    }
    return true;
}
