/*-------------------------------------------------------------------------
 *
 * tree.c
 *	  The treap behind ApTree.
 *
 * Everything here runs under the scheduler's lock, unless it says otherwise.
 *
 *-------------------------------------------------------------------------
 */
#ifdef FRONTEND
#include "postgres_fe.h"
#else
#include "postgres.h"
#endif

#include "common/hashfn.h"
#include "scheduler/tree.h"

#define LEFT 0
#define RIGHT 1

/* Returns a hash under which to file a name in a tree.  Needs no lock. */
int64
ap_hash_name(const char *name, size_t length, uint64 seed)
{
	return (int64) hash_bytes_extended((const unsigned char *) name,
									   (int) length, seed);
}

static inline bool
outweighs(ApRef a, ApRef b)
{
	return murmurhash32(a) > murmurhash32(b);
}

/* The field that points at the node */
static inline ApRef *
slot_of(ApTree *tree, const ApNode *node)
{
	ApNode *parent = ap_at(node->parent);

	return parent ? &parent->child[parent->child[RIGHT] == node->self] :
					&tree->root;
}

static inline void
set_parent(ApRef child, ApRef parent)
{
	if (child)
		((ApNode *) ap_at(child))->parent = parent;
}

/* Swaps a node with its parent, keeping the order. */
static void
rotate_up(ApTree *tree, ApNode *node)
{
	ApNode *parent = ap_at(node->parent);
	int side = parent->child[RIGHT] == node->self;

	*slot_of(tree, parent) = node->self;
	node->parent = parent->parent;
	parent->child[side] = node->child[!side];
	set_parent(parent->child[side], parent->self);
	node->child[!side] = parent->self;
	parent->parent = node->self;
}

static ApNode *
neighbor(const ApNode *node, int side)
{
	ApNode *other = ap_at(node->child[side]);

	if (other)
	{
		while (other->child[!side])
			other = ap_at(other->child[!side]);
		return other;
	}
	while ((other = ap_at(node->parent)) != NULL &&
		   other->child[side] == node->self)
		node = other;
	return other;
}

/* Returns the node after this one, or NULL.  The caller holds the lock. */
void *
ap_tree_next(const ApNode *node)
{
	return neighbor(node, RIGHT);
}

/* Returns the node before this one, or NULL.  The caller holds the lock. */
void *
ap_tree_previous(const ApNode *node)
{
	return neighbor(node, LEFT);
}

/*
 * Returns the first node whose key is not less than the given one, or NULL.
 * The caller holds the lock.
 */
void *
ap_tree_seek(const ApTree *tree, ApKey key)
{
	ApNode *found = NULL;

	Assert(ap_lock_is_held());
	for (ApNode *node = ap_at(tree->root); node != NULL;)
	{
		bool before = ap_key_precedes(node->key, key);

		if (!before)
			found = node;
		node = ap_at(node->child[before]);
	}
	return found;
}

/*
 * Returns the last node whose key is less than the given one, or NULL.  The
 * caller holds the lock.
 */
void *
ap_tree_seek_before(const ApTree *tree, ApKey key)
{
	ApNode *after = ap_tree_seek(tree, key);

	return after ? neighbor(after, LEFT) : ap_at(tree->last);
}

/*
 * Returns the first node with exactly this key, or NULL.  The caller holds the
 * lock.
 */
void *
ap_tree_find(const ApTree *tree, ApKey key)
{
	ApNode *node = ap_tree_seek(tree, key);

	return node && ap_key_equal(node->key, key) ? node : NULL;
}

/*
 * Adds a node under that key, after any others with the same key.  The caller
 * holds the lock.
 */
void
ap_tree_insert(ApTree *tree, ApNode *node, ApKey key)
{
	ApNode *parent = ap_at(tree->last);

	Assert(ap_lock_is_held());
	node->key = key;
	node->parent = node->child[LEFT] = node->child[RIGHT] = 0;
	tree->count++;

	if (parent == NULL)
	{
		tree->root = tree->first = tree->last = node->self;
		return;
	}

	if (!ap_key_precedes(key, parent->key))
		parent->child[RIGHT] = tree->last = node->self;
	else
	{
		ApRef *slot = &tree->root;

		while (*slot)
		{
			parent = ap_at(*slot);
			slot = &parent->child[!ap_key_precedes(key, parent->key)];
		}
		*slot = node->self;
		if (parent->self == tree->first && slot == &parent->child[LEFT])
			tree->first = node->self;
	}

	node->parent = parent->self;
	while (node->parent && outweighs(node->self, node->parent))
		rotate_up(tree, node);
}

/* Takes a node out of the tree that it is in.  The caller holds the lock. */
void
ap_tree_remove(ApTree *tree, ApNode *node)
{
	ApRef heir;

	Assert(ap_lock_is_held());
	if (--tree->count == 0)
	{
		tree->root = tree->first = tree->last = 0;
		return;
	}
	if (tree->first == node->self)
		tree->first = neighbor(node, RIGHT)->self;
	if (tree->last == node->self)
		tree->last = neighbor(node, LEFT)->self;

	while (node->child[LEFT] && node->child[RIGHT])
		rotate_up(
			tree,
			ap_at(
				node->child[outweighs(node->child[RIGHT], node->child[LEFT])]));

	heir = node->child[LEFT] ? node->child[LEFT] : node->child[RIGHT];
	*slot_of(tree, node) = heir;
	set_parent(heir, node->parent);
}
