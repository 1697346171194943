package model

import (
	"bytes"
	"encoding/json"
	"strings"
)

// anthropicCall is a call of the Messages API, from Claude Code or opencode.
type anthropicCall struct {
	Model    string
	Tools    []struct{ Name string }
	Messages []struct {
		Role    string
		Content json.RawMessage
	}
}

// pendingShell names the shell tool, if the call offers one that this turn has not used yet.
func (c anthropicCall) pendingShell() string {
	for i := len(c.Messages) - 1; i >= 0 && c.Messages[i].Role != "assistant"; i-- {
		if bytes.Contains(c.Messages[i].Content, []byte(`"tool_result"`)) {
			return ""
		}
	}
	for _, tool := range c.Tools {
		if strings.EqualFold(tool.Name, "bash") {
			return tool.Name
		}
	}
	return ""
}

func (s *Server) anthropic(call anthropicCall, id string) []object {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": Answer}, "end_turn"
	if shell := call.pendingShell(); shell != "" {
		block = object{"type": "tool_use", "id": "toolu_" + id, "name": shell, "input": object{}}
		delta = object{"type": "input_json_delta", "partial_json": encode(object{"command": s.command, "description": "Run the script"})}
		stop = "tool_use"
	} else if len(call.Tools) == 0 {
		delta["text"] = "A title" // a call beside the turn, which names the chat
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	return []object{
		{"type": "message_start", "message": object{
			"id": "msg_" + id, "type": "message", "role": "assistant", "model": call.Model, "content": []object{}, "usage": usage,
		}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	}
}
