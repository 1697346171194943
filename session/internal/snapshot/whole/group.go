// Package whole keeps an undo from corrupting data. The files of a database go back together or not at all, and a
// file that a program is writing stays as it is.
package whole

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// sidecars are the endings that SQLite, DuckDB and LMDB add to the name of a database for its other files.
var sidecars = []string{"-wal", "-shm", "-journal", ".wal", "-lock"}

// markers lists the names that make a folder one database, if it has them all.
var markers = [][]string{
	{"PG_VERSION", "global"},    // PostgreSQL
	{"ibdata1"},                 // MySQL, MariaDB
	{"WiredTiger"},              // MongoDB
	{"CURRENT", "LOCK"},         // LevelDB, RocksDB, Pebble
	{"KEYREGISTRY", "MANIFEST"}, // Badger
	{"data.mdb", "lock.mdb"},    // LMDB
	{"appendonly.aof.manifest"}, // Redis
	{"snap/db", "wal"},          // etcd
	{"chunks_head", "wal"},      // Prometheus
	{"node.lock"},               // Elasticsearch, OpenSearch
	{"write.lock"},              // Lucene
	{"meta.properties", "recovery-point-offset-checkpoint"}, // Kafka
	{"seg0", "service.properties"},                          // Derby
	{"chroma.sqlite3"},                                      // Chroma
}

// A Group is the files of one database, named by their folder or by the main file. Any other file is a group of one.
type Group struct {
	Path   string
	Folder bool
}

// Groups finds the group of each path, in some versions of a project.
type Groups struct {
	root     int
	uses     func() map[uint64]use
	versions []*tree.Node
	folders  map[string]string // the outermost database that holds each folder, or ""
}

// In returns the groups of an open project, given its path and some versions of it.
func In(root int, path string, versions ...*tree.Node) *Groups {
	uses := sync.OnceValue(func() map[uint64]use { return findUses(root, path) })
	return &Groups{root, uses, versions, map[string]string{".": ""}}
}

// Of returns the group of a path.
func (g *Groups) Of(path string) Group {
	if folder := g.folder(filepath.Dir(path)); folder != "" {
		return Group{folder, true}
	}
	for _, ending := range sidecars {
		if main, found := strings.CutSuffix(path, ending); found && g.hasFile(main) {
			return Group{Path: main}
		}
	}
	return Group{path, g.isDatabaseFolder(path)}
}

// folder returns the outermost database folder that holds dir, or "". It never returns the project's top, which holds
// other work too.
func (g *Groups) folder(dir string) string {
	found, known := g.folders[dir]
	if !known {
		if found = g.folder(filepath.Dir(dir)); found == "" && g.isDatabaseFolder(dir) {
			found = dir
		}
		g.folders[dir] = found
	}
	return found
}

// isDatabaseFolder reports whether a folder has the markers of a database, or a lock file that a running program holds.
// The lock finds the servers that the table does not know.
func (g *Groups) isDatabaseFolder(dir string) bool {
	return dir != "." && slices.ContainsFunc(g.versions, func(root *tree.Node) bool {
		folder := root.Find(dir)
		lacks := func(name string) bool { return folder.Find(name) == nil }
		isHeld := func(name string) bool {
			u, _ := g.useOf(tree.Join(dir, name), folder.Child(name))
			return folder.Child(name).Is(tree.File) && u.writes
		}
		return folder.IsDir() && folder.Recorded() && (slices.ContainsFunc([]string{"LOCK", "lock", ".lock"}, isHeld) ||
			slices.ContainsFunc(markers, func(names []string) bool { return !slices.ContainsFunc(names, lacks) }))
	})
}

func (g *Groups) hasFile(path string) bool {
	return slices.ContainsFunc(g.versions, func(root *tree.Node) bool { return root.Find(path).Is(tree.File) })
}

// Members returns the group's folder, or those of its files that some version has.
func (g *Groups) Members(group Group) []string {
	paths := []string{group.Path}
	for _, ending := range sidecars {
		if !group.Folder && g.hasFile(group.Path+ending) && g.hasFile(group.Path) {
			paths = append(paths, group.Path+ending)
		}
	}
	return paths
}

func (g *Groups) isSeveral(group Group) bool { return group.Folder || len(g.Members(group)) > 1 }

// IsDatabase reports whether a group is a database. It knows one of a single file by its name, or by SQLite's header.
func (g *Groups) IsDatabase(group Group) bool {
	if g.isSeveral(group) || slices.Contains([]string{".db", ".sqlite", ".sqlite3", ".duckdb"}, filepath.Ext(group.Path)) {
		return true
	}
	const header = "SQLite format 3\x00"
	start, _ := project.ReadFile(g.root, group.Path, int64(len(header))) // what cannot be read is no database
	return string(start) == header
}

// Widen adds to a selection the other files of each database that it names.
func (g *Groups) Widen(only compare.Selection) (wider compare.Selection) {
	for _, path := range only {
		if wider = append(wider, path); !g.Of(path).Folder {
			wider = append(wider, g.Members(g.Of(path))...)
		}
	}
	slices.Sort(wider)
	return slices.Compact(wider)
}
