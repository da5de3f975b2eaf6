/*-------------------------------------------------------------------------
 *
 * tree.h
 *	  Ordered sets of arena records.
 *
 * One container serves as queue, timer heap and index.  It is a treap whose
 * weights are a hash of each node's reference.  Expected costs: O(1) to
 * remove any node, to find either end and to add at the end, which makes
 * first-in-first-out use constant-time; O(log n) to search or add elsewhere.
 * No single operation reorganizes the whole, so none holds a lock for long.
 * Equal keys keep the order in which they were added.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_SCHEDULER_TREE_H
#define AP_SCHEDULER_TREE_H

#include "scheduler/arena.h"

typedef struct ApKey
{
	int64 major;
	int64 minor;
} ApKey;

typedef struct ApNode
{
	ApRef self;
	ApRef parent;
	ApRef child[2];
	ApKey key;
} ApNode;

typedef struct ApTree
{
	ApRef root;
	ApRef first;
	ApRef last;
	int32 count;
} ApTree;

/* A node that is not its record's first member must be told where it is. */
#define ap_node_init(record, member) \
	((record)->member.self = \
		 ap_ref(record) + \
		 ((char *) &(record)->member - (char *) (record)) / sizeof(ApRef))

/* Returns the record that has a node at that offset, or NULL for NULL. */
static inline void *
ap_node_record(ApNode *node, size_t offset)
{
	return node ? (char *) node - offset : NULL;
}

#define ap_node_owner(type, member, node) \
	((type *) ap_node_record(node, offsetof(type, member)))

/* Returns the key that sorts by "major", and then by "minor". */
static inline ApKey
ap_key(int64 major, int64 minor)
{
	return (ApKey){major, minor};
}

/* Returns whether two keys are the same. */
static inline bool
ap_key_equal(ApKey a, ApKey b)
{
	return a.major == b.major && a.minor == b.minor;
}

/* Returns whether key "a" sorts strictly before key "b". */
static inline bool
ap_key_precedes(ApKey a, ApKey b)
{
	return a.major < b.major || (a.major == b.major && a.minor < b.minor);
}

/*
 * Returns the first node, or NULL.  Here and below, nodes are returned as void
 * pointers, since most are their record's first member.  The caller holds the
 * lock.
 */
static inline void *
ap_tree_first(const ApTree *tree)
{
	return ap_at(tree->first);
}

/* For records whose first member is the tree's node; none may be removed. */
#define ap_tree_foreach(type, record, tree) \
	for (type *record = ap_tree_first(tree); (record) != NULL; \
		 (record) = ap_tree_next((ApNode *) (record)))

extern int64 ap_hash_name(const char *name, size_t length, uint64 seed);

extern void *ap_tree_next(const ApNode *node);
extern void *ap_tree_previous(const ApNode *node);
extern void *ap_tree_seek(const ApTree *tree, ApKey key);
extern void *ap_tree_seek_before(const ApTree *tree, ApKey key);
extern void *ap_tree_find(const ApTree *tree, ApKey key);
extern void ap_tree_insert(ApTree *tree, ApNode *node, ApKey key);
extern void ap_tree_remove(ApTree *tree, ApNode *node);

#endif /* AP_SCHEDULER_TREE_H */
