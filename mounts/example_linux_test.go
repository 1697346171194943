package mounts_test

import (
	"fmt"
	"log"
	"os"
	"testing/fstest"

	"github.com/nsbox/nsbox/mounts"
)

func ExampleLocate() {
	list := append(mounts.System(), mounts.Bind("/home/me/app", "/work"))
	for _, path := range []string{"/work/main.go", "/usr/bin/env"} {
		index, host := mounts.Locate(list, path)
		fmt.Println(host, list[index].Writable)
	}
	// Output:
	// /home/me/app/main.go true
	// /usr/bin/env false
}

func ExampleHide() {
	project, err := os.MkdirTemp("", "project")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(project) }()
	if err := os.CopyFS(project, fstest.MapFS{"conf/prod.key": {}, "conf/test.key": {}}); err != nil {
		log.Fatal(err)
	}

	list, err := mounts.Hide(project, "/work", []string{"conf/*.key", "!test.key"})
	if err != nil {
		log.Fatal(err)
	}
	verbs := map[mounts.Kind]string{mounts.KindPinned: "pin", mounts.KindHidden: "hide"}
	for _, m := range list {
		fmt.Println(verbs[m.Kind], m.Target)
	}
	// Output:
	// pin /work/conf
	// hide /work/conf/prod.key
}
