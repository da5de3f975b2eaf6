/*-------------------------------------------------------------------------
 *
 * test_tree.c
 *	  Holds the arena, lists and trees to what plain arrays do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres_fe.h"

#include "common/pg_prng.h"
#include "invariants.h"
#include "rig.h"
#include "tap.h"

#define MAX_ITEMS 200
#define OPERATIONS 20000
#define BLOCKS 3000
#define LARGE_TREE 50000

/* Neither the node nor the link comes first, as in a job. */
typedef struct Item
{
	ApRef self;
	ApLink link;
	ApNode node;
} Item;

static pg_prng_state prng;
static ApArena arena;

/* What the list or tree should hold, in order */
static Item *items[MAX_ITEMS];
static int item_count;

static int
below(int limit)
{
	return (int) pg_prng_uint64_range(&prng, 0, limit - 1);
}

static void *
allocate(size_t size)
{
	rig_supply_chunks(&arena);
	return ap_arena_alloc(&arena, size);
}

static void
reset(void)
{
	rig_free_chunks(&arena);
	arena = (ApArena){0};
	item_count = 0;
}

static Item *
new_item(void)
{
	Item *item = allocate(sizeof(Item));

	ap_node_init(item, node);
	return item;
}

static Item *
add_item(int place)
{
	memmove(items + place + 1, items + place,
			sizeof(Item *) * (item_count++ - place));
	return items[place] = new_item();
}

static void
drop_item(int place)
{
	ap_arena_free(&arena, items[place], sizeof(Item));
	memmove(items + place, items + place + 1,
			sizeof(Item *) * (--item_count - place));
}

/* Swings between empty and full, to spend time at both ends. */
static bool
should_add(int operation)
{
	if (item_count == 0 || item_count == MAX_ITEMS)
		return item_count == 0;
	return below(100) < (operation / 1000 % 2 ? 30 : 70);
}

static bool
is_filled(const unsigned char *block, size_t size, int byte)
{
	return size == sizeof(ApRef) ||
		   (block[sizeof(ApRef)] == (byte & 0xff) &&
			memcmp(block + sizeof(ApRef), block + sizeof(ApRef) + 1,
				   size - sizeof(ApRef) - 1) == 0);
}

static bool
is_well_placed(void *block, size_t size)
{
	ApRef ref = ap_ref(block);
	size_t offset = (char *) block - ap_chunks[ref >> AP_CHUNK_BITS];

	return ap_at(ref) == block && offset % AP_RECORD_ALIGN == 0 &&
		   offset >= AP_CHUNK_HEADER && offset + size <= AP_CHUNK_SIZE;
}

static void
test_arena(void)
{
	static unsigned char *blocks[BLOCKS];
	static size_t sizes[BLOCKS];
	bool placed = true, zeroed = true, intact = true, counted = true;
	int64 used = 0;
	ApRef next;

	ok(!ap_arena_has_room(&arena), "an arena without chunks has no room");
	ok(ap_at(0) == NULL && ap_ref(NULL) == 0, "reference 0 is null");
	for (int operation = 0; operation < OPERATIONS + BLOCKS; operation++)
	{
		int i = operation < OPERATIONS ? below(BLOCKS) : operation - OPERATIONS;

		if (blocks[i])
		{
			intact &= is_filled(blocks[i], sizes[i], i);
			ap_arena_free(&arena, blocks[i], sizes[i]);
			used -= (int64) TYPEALIGN(AP_RECORD_ALIGN, sizes[i]);
			blocks[i] = NULL;
		}
		else if (operation < OPERATIONS)
		{
			sizes[i] = sizeof(ApRef) + below(AP_MAX_RECORD - sizeof(ApRef) + 1);
			blocks[i] = allocate(sizes[i]);
			used += (int64) TYPEALIGN(AP_RECORD_ALIGN, sizes[i]);
			placed &= is_well_placed(blocks[i], sizes[i]);
			zeroed &= is_filled(blocks[i], sizes[i], 0);
			memset(blocks[i] + sizeof(ApRef), i, sizes[i] - sizeof(ApRef));
		}
		counted &= arena.used == used;
	}
	ok(placed && arena.chunks > 2,
	   "records are aligned, and lie within a chunk and past its header");
	ok(zeroed, "records come zeroed");
	ok(intact, "records do not overlap");
	ok(counted && used == 0, "the bytes in use are counted");

	next = arena.next;
	for (int i = 0; i < BLOCKS; i++)
	{
		if (sizes[i] > 0)
			ap_arena_free(&arena, allocate(sizes[i]), sizes[i]);
	}
	ok(arena.next == next, "freed records are used again");
	reset();
}

/* Fills the last chunk with small records until there is barely room. */
static void
test_reserve(void)
{
	ApArena before;
	bool placed = true;

	rig_supply_chunks(&arena);
	do
	{
		before = arena;
		ap_arena_alloc(&arena, AP_RECORD_ALIGN);
	} while (ap_arena_has_room(&arena));

	arena = before;
	for (int i = 0; i < 4; i++)
		placed &= is_well_placed(ap_arena_alloc(&arena, AP_MAX_RECORD),
								 AP_MAX_RECORD);
	ok(placed, "room means room for several of the largest records");
	reset();
}

static bool
list_matches(ApList list)
{
	int i = 0;

	ap_list_foreach(Item, item, list, link)
	{
		if (i == item_count || item != items[i] ||
			item->link.prev != items[(i > 0 ? i : item_count) - 1]->self)
			return false;
		i++;
	}
	return i == item_count;
}

static void
test_list(void)
{
	ApList list = 0;
	bool matches = true;

	for (int operation = 0; matches && operation < OPERATIONS; operation++)
	{
		if (should_add(operation))
		{
			bool front = below(2);
			Item *item = add_item(front ? 0 : item_count);

			if (front)
				ap_list_prepend(&list, item, link);
			else
				ap_list_append(&list, item, link);
		}
		else
		{
			int place = below(item_count);

			ap_list_remove(&list, items[place], link);
			drop_item(place);
		}
		matches = list_matches(list);
	}
	ok(matches, "a list matches an array, in both directions");
	reset();
}

/* Few enough to repeat, and with the extremes among them */
static ApKey
random_key(void)
{
	static const int64 minors[] = {PG_INT64_MIN, -1, 0, PG_INT64_MAX};
	int64 major = below(40) - 20;

	if (below(10) == 0)
		major = below(2) ? PG_INT64_MIN : PG_INT64_MAX;
	return ap_key(major, minors[below(lengthof(minors))]);
}

static int
count_before(ApKey key, bool or_equal)
{
	int count = 0;

	for (int i = 0; i < item_count; i++)
	{
		ApKey own = items[i]->node.key;

		count += own.major != key.major ? own.major < key.major :
				 own.minor != key.minor ? own.minor < key.minor :
										  or_equal;
	}
	return count;
}

static ApNode *
node_at(int place)
{
	return place >= 0 && place < item_count ? &items[place]->node : NULL;
}

static bool
tree_matches(const ApTree *tree)
{
	ApNode *node = ap_tree_first(tree);

	check_tree(tree);
	for (int i = 0; i < item_count; i++, node = ap_tree_next(node))
	{
		if (ap_node_owner(Item, node, node) != items[i])
			return false;
	}
	return node == NULL;
}

static bool
searches_match(const ApTree *tree, ApKey key)
{
	int place = count_before(key, false);

	return ap_tree_seek(tree, key) == node_at(place) &&
		   ap_tree_seek_before(tree, key) == node_at(place - 1) &&
		   ap_tree_find(tree, key) ==
			   (count_before(key, true) > place ? node_at(place) : NULL);
}

static void
test_tree(void)
{
	ApTree tree = {0};
	bool ordered = true, found = true;

	for (int operation = 0; ordered && operation < OPERATIONS / 2; operation++)
	{
		if (should_add(operation))
		{
			ApKey key = random_key();

			ap_tree_insert(&tree, &add_item(count_before(key, true))->node,
						   key);
		}
		else
		{
			int place = below(item_count);

			ap_tree_remove(&tree, node_at(place));
			drop_item(place);
		}
		ordered = tree_matches(&tree);
		found &= searches_match(&tree, random_key());
	}
	ok(ordered, "a tree matches a sorted array, with equal keys oldest first");
	ok(found, "its searches match the array's");
	reset();
}

/* A random tree of this size is about 40 high; a degenerate one, 50,000. */
static void
test_balance(int slope, const char *keys)
{
	ApTree tree = {0};
	int height;

	for (int i = 0; i < LARGE_TREE; i++)
		ap_tree_insert(&tree, &new_item()->node, ap_key((int64) slope * i, 0));
	height = check_tree(&tree);
	ok(height <= 60, "%d %s keys make a tree only %d high", LARGE_TREE, keys,
	   height);
	reset();
}

int
main(void)
{
	pg_prng_seed(&prng, 1);
	test_arena();
	test_reserve();
	test_list();
	test_tree();
	test_balance(1, "rising");
	test_balance(-1, "falling");
	test_balance(0, "equal");
	return done_testing();
}
