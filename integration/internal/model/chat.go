package model

import "slices"

// chatCall is a call of the Chat Completions API, from Copilot, Qwen, pi, Cline or Kimi.
type chatCall struct {
	Model    string
	Tools    []chatTool
	Messages []struct {
		Role      string
		ToolCalls []chatTool `json:"tool_calls"`
	}
}

type chatTool struct{ Function struct{ Name string } }

// lastTool names the tool whose result the call brings, or returns "".
func (c chatCall) lastTool() string {
	for _, message := range slices.Backward(c.Messages) {
		if message.Role == "assistant" && len(message.ToolCalls) > 0 {
			return message.ToolCalls[0].Function.Name
		} else if message.Role == "assistant" {
			break
		}
	}
	return ""
}

// nextTool picks the shell at the start of a turn. After that it picks the tool
// that ends a turn, if the agent has one.
func (s *Server) nextTool(call chatCall) (name string, arguments object) {
	shell := object{"command": s.command, "description": "Run the script"}
	wanted := map[string]object{"bash": shell, "Bash": shell, "run_shell_command": shell, "run_commands": {"commands": []string{s.command}}}
	if call.lastTool() != "" {
		wanted = map[string]object{"submit_and_exit": {"summary": Answer, "verified": true}}
	}
	for _, tool := range call.Tools {
		if name := tool.Function.Name; wanted[name] != nil && name != call.lastTool() {
			return name, wanted[name]
		}
	}
	return "", nil
}

func (s *Server) chat(call chatCall, id string) []object {
	delta, finish := object{"role": "assistant", "content": Answer}, "stop"
	if name, arguments := s.nextTool(call); name != "" {
		use := object{"index": 0, "id": "call_" + id, "type": "function", "function": object{"name": name, "arguments": encode(arguments)}}
		delta, finish = object{"role": "assistant", "tool_calls": []object{use}}, "tool_calls"
	} else if len(call.Tools) == 0 {
		delta["content"] = "A title" // a call beside the turn, which names the chat
	}
	chunk := func(choice object) object {
		return object{"id": "chatcmpl-" + id, "object": "chat.completion.chunk", "created": 1, "model": call.Model, "choices": []object{choice}}
	}
	last := chunk(object{"index": 0, "delta": object{}, "finish_reason": finish})
	last["usage"] = object{"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
	return []object{chunk(object{"index": 0, "delta": delta}), last}
}
