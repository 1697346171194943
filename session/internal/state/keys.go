package state

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// What nsbox stores for a project is filed under a key, which is the path that the project had when nsbox first saw it.
// When a project moves, nothing that is stored moves or changes: the two paths exchange their keys, in one write.

const projectsFolder = "projects"

// Key returns the path under which the state of the project at a real path is filed.
func Key(stateDir, project string) string {
	if key, moved := keysOf(stateDir)[project]; moved {
		return key
	}
	return project
}

// PathOf is the reverse of [Key].
func PathOf(stateDir, key string) string {
	for path, its := range keysOf(stateDir) {
		if its == key {
			return path
		}
	}
	return key
}

// ProjectName returns a file name that stands for a project, given its key.
func ProjectName(key string) string {
	sum, name := sha256.Sum256([]byte(key)), filepath.Base(key)
	return name[:min(len(name), 64)] + "-" + hex.EncodeToString(sum[:16])
}

// loadedKeys has the latest result of [loadKeys] for each state folder. A start looks up some twenty keys.
// Every command begins with [Projects.Follow], which loads them again.
var loadedKeys sync.Map

// keysOf returns the keys of the paths that are not their own key. The caller must not change the map.
func keysOf(stateDir string) map[string]string {
	if keys, ok := loadedKeys.Load(stateDir); ok {
		return keys.(map[string]string)
	}
	return loadKeys(stateDir)
}

// loading keeps an older version of the file from replacing a newer one in loadedKeys.
var loading sync.Mutex

func loadKeys(stateDir string) map[string]string {
	loading.Lock()
	defer loading.Unlock()
	data, _ := ReadFile(keysFile(stateDir), 0, 64<<20) // most users have never moved a project
	keys := map[string]string{}
	for pair := range slices.Chunk(strings.Split(string(data), "\x00"), 2) {
		if len(pair) == 2 {
			keys[pair[0]] = pair[1]
		}
	}
	loadedKeys.Store(stateDir, keys)
	return keys
}

func keysFile(stateDir string) string { return filepath.Join(stateDir, projectsFolder, "moved") }

// exchangeKeys needs the lock of [Projects].
func exchangeKeys(stateDir, a, b string) error {
	defer loadKeys(stateDir)
	keys := maps.Clone(keysOf(stateDir))
	keys[a], keys[b] = Key(stateDir, b), Key(stateDir, a)
	var text []byte
	for _, path := range slices.Sorted(maps.Keys(keys)) {
		if keys[path] != path {
			text = fmt.Append(text, path, "\x00", keys[path], "\x00")
		}
	}
	return writeFile(keysFile(stateDir), text, true)
}
