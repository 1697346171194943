package main

import (
	"strings"
	"testing"

	"github.com/nsbox/nsbox/session"
)

func TestDoctorSaysOnceWhatAgentsShare(t *testing.T) {
	var checks []session.Check
	for _, agent := range []string{"a", "b", "c"} {
		checks = append(checks, session.Check{Name: agent, Agent: agent, Detail: "installed"},
			session.Check{Name: agent + " CA files", Agent: agent, Topic: "CA files", Detail: "/ca.pem"}, session.Check{Name: agent + " login", Agent: agent, Topic: "login", Detail: "/login-" + agent})
	}
	text := checksText(checks)
	for part, count := range map[string]int{"installed": 3, "/login-": 3, "/ca.pem": 1, "(the same for b, c)": 1} {
		if strings.Count(text, part) != count {
			t.Errorf("want %q %d times in:\n%s", part, count, text)
		}
	}
}

func TestDoctorHasOneLineForAnAgentThatIsWell(t *testing.T) {
	text := checksText([]session.Check{
		{Name: "claude", Agent: "claude", Status: "ok", Detail: "/bin/claude"}, {Name: "claude CA files", Agent: "claude", Topic: "CA files", Status: "ok", Detail: "/ca.pem"},
		{Name: "claude login", Agent: "claude", Topic: "login", Status: "ok", Detail: "KEY"}, {Name: "claude chats", Agent: "claude", Topic: "chats", Status: "ok", Detail: "/chats"},
	})
	if strings.Count(text, "\n") != 1 || !strings.Contains(text, "/bin/claude; login: KEY") {
		t.Errorf("got:\n%s", text)
	}
}
