package profile

import "testing"

// But for Cursor's, the names are those that the agents made in such folders.
func TestChatFolders(t *testing.T) {
	const dir = "/testhost/t18617625/home/work/My app.v2_é"
	for agent, want := range map[string]string{
		"qwen":   ".qwen/projects/-testhost-t18617625-home-work-My-app-v2--",
		"pi":     ".pi/agent/sessions/--testhost-t18617625-home-work-My app.v2_é--",
		"kimi":   ".kimi-code/sessions/wd_my-app.v2__3623faaa0905",
		"cursor": ".cursor/projects/testhost-t18617625-home-work-My-app-v2",
	} {
		if root, name := load(t, agent).ChatFolders(); root+"/"+name(dir) != want {
			t.Errorf("%s: got %s/%s", agent, root, name(dir))
		}
	}
}
