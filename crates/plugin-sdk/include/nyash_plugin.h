/* The binary interface of Nyash plugins, with helpers that read arguments and write replies.
 *
 * A plugin links against nothing. It exports one descriptor for each box, with NYASH_TYPEBOX. The host makes one call
 * into a library at a time. Numbers are little-endian, and so the helpers need a little-endian machine.
 */
#ifndef NYASH_PLUGIN_H
#define NYASH_PLUGIN_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef _WIN32
#define NYASH_VISIBLE __declspec(dllexport)
#else
#define NYASH_VISIBLE __attribute__((visibility("default")))
#endif
#ifdef __cplusplus
#define NYASH_EXPORT extern "C" NYASH_VISIBLE
#else
#define NYASH_EXPORT NYASH_VISIBLE
#endif

#define NYASH_TYPEBOX_TAG 0x54594258u
#define NYASH_TYPEBOX_VERSION 1
#define NYASH_BIRTH 0u
#define NYASH_FINI 0xFFFFFFFFu

enum {
    NYASH_OK = 0,
    NYASH_SHORT_BUFFER = -1,
    NYASH_BAD_TYPE = -2,
    NYASH_BAD_METHOD = -3,
    NYASH_BAD_ARGUMENTS = -4,
    NYASH_PLUGIN_ERROR = -5,
    NYASH_NO_MEMORY = -6,
    NYASH_BAD_UTF8 = -7,
    NYASH_BAD_HANDLE = -8,
    NYASH_VERSION_MISMATCH = -9
};

enum {
    NYASH_TAG_BOOL = 1,
    NYASH_TAG_I32 = 2,
    NYASH_TAG_I64 = 3,
    NYASH_TAG_F32 = 4,
    NYASH_TAG_F64 = 5,
    NYASH_TAG_STRING = 6,
    NYASH_TAG_BYTES = 7,
    NYASH_TAG_HANDLE = 8,
    NYASH_TAG_VOID = 9
};

typedef struct NyashTypeBox {
    uint32_t abi_tag;
    uint16_t version;
    uint16_t struct_size;
    const char *name;
    /* A method's id, or 0 if there is no such method. It may be null. */
    uint32_t (*resolve)(const char *method);
    /* `*out_len` holds the capacity on entry, the bytes written on success, and the size needed on a short buffer. */
    int32_t (*invoke_id)(uint32_t instance_id, uint32_t method_id, const uint8_t *args, size_t args_len,
                         uint8_t *out, size_t *out_len);
    uint64_t capabilities;
} NyashTypeBox;

/* Exports the box `name`. */
#define NYASH_TYPEBOX(name, resolve, invoke)                \
    NYASH_EXPORT const NyashTypeBox nyash_typebox_##name = { \
        NYASH_TYPEBOX_TAG, NYASH_TYPEBOX_VERSION, sizeof(NyashTypeBox), #name, resolve, invoke, 0}

/* A library may also export these:
 *   int32_t nyash_plugin_init(void)             once after loading; anything but 0 rejects the library
 *   void nyash_plugin_shutdown(void)            once at exit
 *   const char *nyash_plugin_error_text(void)   why the call that has just failed did so, in UTF-8, or null
 */

/* One argument. A string has no terminator. */
typedef struct NyashEntry {
    uint8_t tag;
    size_t size;
    const uint8_t *payload;
} NyashEntry;

/* The argument at `index`, from 0. Its tag is 0 if there is none. */
static inline NyashEntry nyash_arg(const uint8_t *args, size_t args_len, size_t index) {
    NyashEntry entry = {0, 0, NULL};
    for (size_t at = 4; at + 4 <= args_len; index--) {
        size_t size = (size_t)args[at + 2] | (size_t)args[at + 3] << 8;
        if (size > args_len - at - 4) break;
        if (index == 0) {
            entry.tag = args[at];
            entry.size = size;
            entry.payload = args + at + 4;
            break;
        }
        at += 4 + size;
    }
    return entry;
}

/* Reads an integer of either width. Gives 0 for any other entry. */
static inline int nyash_integer(NyashEntry entry, int64_t *value) {
    if (entry.tag == NYASH_TAG_I64 && entry.size == 8) {
        memcpy(value, entry.payload, 8);
        return 1;
    }
    if (entry.tag == NYASH_TAG_I32 && entry.size == 4) {
        int32_t narrow;
        memcpy(&narrow, entry.payload, 4);
        *value = narrow;
        return 1;
    }
    return 0;
}

/* Writes a reply, and gives the status to return. */
static inline int32_t nyash_reply(uint8_t *out, size_t *out_len, uint8_t tag, const void *payload, size_t size) {
    const uint8_t headers[8] = {1, 0, 1, 0, tag, 0, (uint8_t)size, (uint8_t)(size >> 8)};
    size_t capacity = *out_len;
    *out_len = sizeof headers + size;
    if (*out_len > capacity) return NYASH_SHORT_BUFFER;
    memcpy(out, headers, sizeof headers);
    if (size > 0) memcpy(out + sizeof headers, payload, size);
    return NYASH_OK;
}

static inline int32_t nyash_reply_void(uint8_t *out, size_t *out_len) {
    return nyash_reply(out, out_len, NYASH_TAG_VOID, "", 0);
}

static inline int32_t nyash_reply_bool(uint8_t *out, size_t *out_len, int value) {
    const uint8_t byte = value != 0;
    return nyash_reply(out, out_len, NYASH_TAG_BOOL, &byte, 1);
}

static inline int32_t nyash_reply_integer(uint8_t *out, size_t *out_len, int64_t value) {
    return nyash_reply(out, out_len, NYASH_TAG_I64, &value, 8);
}

static inline int32_t nyash_reply_float(uint8_t *out, size_t *out_len, double value) {
    return nyash_reply(out, out_len, NYASH_TAG_F64, &value, 8);
}

static inline int32_t nyash_reply_text(uint8_t *out, size_t *out_len, const char *text) {
    return nyash_reply(out, out_len, NYASH_TAG_STRING, text, strlen(text));
}

/* A box, as the reply to birth or to any method. */
static inline int32_t nyash_reply_handle(uint8_t *out, size_t *out_len, uint32_t type_id, uint32_t instance_id) {
    const uint32_t ids[2] = {type_id, instance_id};
    return nyash_reply(out, out_len, NYASH_TAG_HANDLE, ids, 8);
}

#endif
