package secret

import (
	"strings"
	"testing"
)

func TestHarmless(t *testing.T) {
	for want, settings := range map[bool][]string{
		true: {
			"DEBUG=true", "PORT=3000", "RATE=0.25", "NODE_ENV=development", "AWS_REGION=us-east-1", "API_KEY=", "TOKEN_TTL=30s",
			"SKIP_AUTH=true", "PASSWORD_MIN_LENGTH=8", "LANGUAGE_CODE=en-us",
			"MAX_TOKENS=4096", "TZ=Europe/Berlin", "DB=./data/app.db", "HOST=192.168.100.200:8080", "MODEL=gpt-4o-mini", "NAME=My App",
			"API=https://api.example.com/v1", "KEYCLOAK_URL=http://keycloak:8080", "ORIGINS=http://localhost:3000, https://example.com",
			"DATABASE_URL=postgres://app:Zx81kQ0pLm@localhost:5432/app?sslmode=disable", "DB=jdbc:postgresql://[::1]/app", "DB=sqlite:///app.db",
			"DB=sqlite:///db.sqlite3", "DB=postgresql+psycopg2://app:pw@localhost/app", "DB=mysql2://localhost/app?charset=utf8mb4", "REDIS_PASSWORD=null",
		},
		false: {
			"API_KEY=abc", "DB_PASSWORD=postgres", "dbPassword=1", "auth.token=x", "PGPASS=true", "API_KEY_2=a", "SECRET_KEY_BASE=a", "API_KEY_OLD=a",
			"REDIS_AUTH=swordfish", "PASSWORD_ADMIN=123456", "SLACK_WEBHOOK_URL=https://example.com/hook",
			"STRIPE=sk_live_51Hxk29dJq0", "X=hunter2", "X=aBcDeFgHiJkL", "CARD=4242 4242 4242 4242", "X=550e8400-e29b-41d4-a716-446655440000",
			"X=p@ss", "X=line\nline", "DB=postgres://app:pw@db.example.com/app", "DB=postgres://localhost:pw@db.example.com/app",
			"HOOK=https://hooks.example.com/services/T024BE7LD/B0A1C2D3E4", "API=https://example.com/?key=abc", "API=http://localhost/?token=abc",
			"A=http://localhost,https://me:pw@example.com", "A=https://example.com/#Zx81kQ0pLm", "A=Zx81kQ0pLm://localhost",
		},
	} {
		for _, setting := range settings {
			if name, value, _ := strings.Cut(setting, "="); Harmless(name, value) != want {
				t.Errorf("Harmless(%q, %q) = %v", name, value, !want)
			}
		}
	}
}

func TestAKeyInShortGroupsIsWithheldFromAURL(t *testing.T) {
	for _, key := range []string{"A1B2-C3D4-E5F6-G7H8", "7k2m-9xq4-3b8z", "4F7A-9C2E-1B8D"} {
		if got := WithoutCredentials(".npmrc", "registry=https://r.test/"+key+"/npm/\n"); got != "registry=https://r.test/withheld/npm/\n" {
			t.Errorf("got %q", got)
		}
	}
}
