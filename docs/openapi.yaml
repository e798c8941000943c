openapi: 3.1.0
info:
  title: discoverer
  version: 0.2.0
  description: The HTTP API of the agent. http.md has the rules of routing and delivery.
  license: {name: MIT, identifier: MIT}
servers:
  - url: http://127.0.0.1:22547
  - url: http://127.0.0.1:22547/s/{service}
    description: Pins /api/v1/execute, /v1/…, /mcp and /health to one service.
    variables: {service: {default: ollama}}
  - url: http://127.0.0.1:22547/m/{model}
    description: Sends every chat to one model, whatever its body names. A slash in the name is written %2F.
    variables: {model: {default: default}}
security: [{}, {bearer: []}, {apiKey: []}]

paths:
  /_paperclip-discovery:
    get:
      summary: The registry
      responses:
        "200":
          description: As a stream, each `data:` line is a whole Registry.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Registry"}}
            text/event-stream: {schema: {$ref: "#/components/schemas/Registry"}}
        "304": {description: The ETag in If-None-Match still holds.}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/execute:
    post:
      summary: Call an action, at most once
      parameters:
        - {$ref: "#/components/parameters/Wait"}
        - {name: X-Paperclip-Nonce, in: header, schema: {type: string}, description: Repeated in the reply. Supplied when missing.}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [action]
              properties: {id: {type: [string, number]}, action: {type: string}, payload: {}}
      responses:
        default:
          description: The service's envelope, or the agent's own for an error.
          content: {application/json: {schema: {$ref: "#/components/schemas/Envelope"}}}
  /v1/chat:
    post:
      summary: Chat with any model
      parameters: [{$ref: "#/components/parameters/Wait"}]
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Conversation", properties: {query: {type: string}}}
      responses:
        "200": {$ref: "#/components/responses/ChatLines"}
        default: {$ref: "#/components/responses/Error"}
  /v1/code:
    post:
      summary: Ask for code alone
      parameters: [{$ref: "#/components/parameters/Wait"}]
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Conversation", properties: {prompt: {type: string}, language: {type: string}}}
      responses:
        "200": {$ref: "#/components/responses/ChatLines"}
        default: {$ref: "#/components/responses/Error"}
  /v1/agent:
    post:
      summary: One turn of a model with tools, as whole steps
      parameters: [{$ref: "#/components/parameters/Wait"}]
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Conversation", properties: {input: {type: string}}}
      responses:
        "200":
          description: One Step a line. The last is `done`.
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/Step"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/chat: {$ref: "#/components/pathItems/Ollama"}
  /api/generate: {$ref: "#/components/pathItems/Ollama"}
  /api/embed: {$ref: "#/components/pathItems/Ollama"}
  /api/embeddings: {$ref: "#/components/pathItems/Ollama"}
  /v1/models:
    get:
      summary: Every model of every service
      responses:
        "200":
          description: The models, by name.
          content:
            application/json:
              schema:
                type: object
                required: [object, data]
                properties: {object: {const: list}, data: {type: array, items: {$ref: "#/components/schemas/ListedModel"}}}
        default: {$ref: "#/components/responses/OpenAIError"}
  /v1/models/{model}:
    get:
      summary: The model that a name leads to
      parameters: [{name: model, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: The model.
          content: {application/json: {schema: {$ref: "#/components/schemas/ListedModel"}}}
        default: {$ref: "#/components/responses/OpenAIError"}
  /v1/chat/completions: {$ref: "#/components/pathItems/OpenAI"}
  /v1/completions: {$ref: "#/components/pathItems/OpenAI"}
  /v1/embeddings: {$ref: "#/components/pathItems/OpenAI"}
  /v1/responses: {$ref: "#/components/pathItems/OpenAI"}
  /v1/messages: {$ref: "#/components/pathItems/Anthropic"}
  /v1/messages/count_tokens: {$ref: "#/components/pathItems/Anthropic"}
  /v1/audio/transcriptions: {$ref: "#/components/pathItems/Media"}
  /v1/audio/speech: {$ref: "#/components/pathItems/Media"}
  /v1/images/generations: {$ref: "#/components/pathItems/Media"}
  /v1/rerank: {$ref: "#/components/pathItems/Media"}
  /infill: {$ref: "#/components/pathItems/Media"}
  /api/version:
    get:
      summary: The release of Ollama whose API the agent serves
      responses:
        "200": {description: The version., content: {application/json: {schema: {type: object, required: [version]}}}}
        default: {$ref: "#/components/responses/OllamaError"}
  /api/tags: {$ref: "#/components/pathItems/OllamaList"}
  /api/ps: {$ref: "#/components/pathItems/OllamaList"}
  /api/show:
    post:
      summary: One model, in Ollama's shape
      requestBody: {required: true, content: {application/json: {schema: {type: object, properties: {model: {type: string}}}}}}
      responses:
        "200":
          description: The model, with no Modelfile and no path.
          content: {application/json: {schema: {type: object, required: [details, model_info, capabilities]}}}
        default: {$ref: "#/components/responses/OllamaError"}
  /api/pull: {$ref: "#/components/pathItems/OllamaRefused"}
  /api/push: {$ref: "#/components/pathItems/OllamaRefused"}
  /api/create: {$ref: "#/components/pathItems/OllamaRefused"}
  /api/copy: {$ref: "#/components/pathItems/OllamaRefused"}
  /api/blobs/{model}:
    post:
      summary: Refused, as the upload before /api/create
      parameters: [{name: model, in: path, required: true, schema: {type: string}}]
      responses: {default: {$ref: "#/components/responses/OllamaError"}}
  /api/delete:
    delete:
      summary: Refused, since the agent changes no runtime's models
      responses: {default: {$ref: "#/components/responses/OllamaError"}}
  /mcp:
    description: MCP over Streamable HTTP, with every action that the caller may use as a tool. Pinned, it is that one server. See mcp.md.
    post:
      summary: One MCP message
      security: [{}, {mcpToken: []}, {bearer: []}]
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [jsonrpc]}}}}
      responses:
        "200":
          description: The response. It is a stream if notifications or questions come before it, or if it takes over 30 seconds.
          content: {application/json: {schema: {type: object}}, text/event-stream: {schema: {type: string}}}
        "202": {description: The notification or response was taken.}
        default: {$ref: "#/components/responses/MCPError"}
    get:
      summary: The notifications of the session in Mcp-Session-Id, before MCP 2026-07-28
      security: [{}, {mcpToken: []}, {bearer: []}]
      responses:
        "200": {description: A stream with no end., content: {text/event-stream: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/MCPError"}
    delete:
      summary: Ends that session
      security: [{}, {mcpToken: []}, {bearer: []}]
      responses:
        "204": {description: It has ended.}
        default: {$ref: "#/components/responses/MCPError"}
  /health:
    get:
      summary: The agent's health, or a pinned service's
      responses:
        "200":
          description: It is healthy.
          content:
            application/json:
              schema:
                type: object
                description: "Under `auth: token`, a caller with no token gets only the status."
                required: [status]
                properties: {status: {const: healthy}, name: {type: string}, version: {type: string}}
        "503":
          description: The agent is draining, or the pinned service is not healthy.
          content:
            application/json:
              schema: {type: object, properties: {status: {const: draining}, code: {type: string}, message: {type: string}}}
        default: {$ref: "#/components/responses/Error"}
  /_paperclip-calls:
    get:
      summary: The recent calls, newest first
      responses:
        "200":
          description: The calls, without their content.
          content:
            application/json:
              schema: {type: object, required: [calls], properties: {calls: {type: array, items: {$ref: "#/components/schemas/Call"}}}}
        default: {$ref: "#/components/responses/Error"}
  /_paperclip-shared:
    get:
      summary: The services that are shared with a paired machine. Only that machine's agent may ask, on port 22548
      responses:
        "200": {description: "A line at each change: an object with a mark for each service.", content: {application/x-ndjson: {}}}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      summary: Prometheus metrics
      responses:
        "200": {description: The text format., content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Error"}
  /:
    get:
      summary: The status page
      responses:
        "200": {description: The page., content: {text/html: {}}}
        default: {$ref: "#/components/responses/Error"}
  /_paperclip-tunnel:
    get:
      summary: A WebSocket that carries many calls; see tunnel.md
      responses:
        "101": {description: The tunnel is open.}
        "403": {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: The agent's token.}
    mcpToken: {type: http, scheme: bearer, description: "The state folder's mcp-token, which opens MCP servers on every route."}
    apiKey: {type: apiKey, in: header, name: x-api-key, description: The agent's token.}
  parameters:
    Wait:
      name: X-Paperclip-Wait
      in: header
      description: How many milliseconds to wait for an unhealthy or unknown service.
      schema: {type: integer, minimum: 0}
  requestBodies:
    ByModel:
      description: As that API has it. clients.md says when it is passed through, and what translation honours, drops or refuses.
      content: {application/json: {schema: {type: object, properties: {model: {type: string}}}}}
  pathItems:
    Media:
      post:
        summary: Routed by `model`, and passed through
        requestBody:
          required: true
          content:
            application/json: {schema: {type: object, properties: {model: {type: string}}}}
            multipart/form-data: {schema: {type: object, properties: {model: {type: string}}}}
        responses:
          "200": {description: "The service's reply, of any type.", content: {application/json: {}, "*/*": {}}}
          default: {$ref: "#/components/responses/OpenAIError"}
    OllamaList:
      get:
        summary: The chat and embedding models of every service, or those that are loaded, in Ollama's shape
        responses:
          "200": {description: The models., content: {application/json: {schema: {type: object, required: [models]}}}}
          default: {$ref: "#/components/responses/OllamaError"}
    OllamaRefused:
      post:
        summary: Refused, since the agent changes no runtime's models
        responses: {default: {$ref: "#/components/responses/OllamaError"}}
    Ollama:
      post:
        summary: Ollama's API, for a model of any service
        parameters: [{$ref: "#/components/parameters/Wait"}]
        requestBody: {$ref: "#/components/requestBodies/ByModel"}
        responses:
          "200":
            description: The reply in Ollama's shape. A stream that fails ends in a line with `error`.
            headers: {X-Paperclip-Dropped: {$ref: "#/components/headers/Dropped"}}
            content: {application/json: {schema: {type: object}}, application/x-ndjson: {}}
          default: {$ref: "#/components/responses/OllamaError"}
    OpenAI:
      post:
        summary: OpenAI's API, for a model of any service
        parameters: [{$ref: "#/components/parameters/Wait"}]
        requestBody: {$ref: "#/components/requestBodies/ByModel"}
        responses:
          "200": {$ref: "#/components/responses/Passed"}
          default: {$ref: "#/components/responses/OpenAIError"}
    Anthropic:
      post:
        summary: Anthropic's API, for a model of any service
        parameters: [{$ref: "#/components/parameters/Wait"}]
        requestBody: {$ref: "#/components/requestBodies/ByModel"}
        responses:
          "200": {$ref: "#/components/responses/Passed"}
          default: {$ref: "#/components/responses/AnthropicError"}
  headers:
    Dropped:
      description: The fields and hosted tools that translation left out, separated by commas.
      schema: {type: string}
  responses:
    MCPError:
      description: A JSON-RPC error, whose data has the agent's code; or, for a request that breaks the transport's rules, plain text.
      content:
        application/json: {schema: {type: object, required: [jsonrpc, error]}}
        text/plain: {schema: {type: string}}
    Passed:
      description: The reply in the caller's API, passed through or translated.
      headers: {X-Paperclip-Dropped: {$ref: "#/components/headers/Dropped"}}
      content: {application/json: {schema: {type: object}}, text/event-stream: {}}
    ChatLines:
      description: One ChatLine a line. The last, and no other, has a finish_reason.
      content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/ChatLine"}}}
    Error:
      description: An error. X-Paperclip-Error repeats its code.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    OllamaError:
      description: An error in Ollama's shape.
      content: {application/json: {schema: {type: object, required: [error], properties: {error: {type: string}, code: {type: string}}}}}
    OpenAIError:
      description: An error in OpenAI's shape. X-Paperclip-Error has its code.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {type: object, required: [message, type]}}}
    AnthropicError:
      description: An error in Anthropic's shape. X-Paperclip-Error has its code.
      content:
        application/json:
          schema: {type: object, required: [type, error], properties: {type: {const: error}, error: {type: object, required: [message, type]}}}

  schemas:
    Registry:
      type: object
      additionalProperties: false
      required: [protocol, version, revision, agent, services, routes]
      properties:
        protocol: {const: paperclip-discovery}
        version: {const: 1}
        revision: {type: integer}
        agent:
          type: object
          required: [id, version]
          properties: {id: {type: string}, version: {type: string}, url: {type: string}}
        services: {type: array, items: {$ref: "#/components/schemas/Service"}}
        routes:
          description: Who answers each known action, or why nobody does. The action `*` is every other one.
          type: array
          items:
            type: object
            additionalProperties: false
            required: [action]
            properties: {action: {type: string}, service: {type: string}, model: {type: string}, error: {type: string}, schema: {type: object, description: The payload of a prompt action.}}
        problems: {type: array, items: {type: string}, description: "Failures of sources, such as a broken config."}
        origins: {type: array, items: {type: string}, description: The sites that the config allows. Sites do not get this.}
    Service:
      description: A site that is not on loopback gets no url, port, pid or sources, and an empty detail.
      type: object
      additionalProperties: false
      required: [name, kind, version, status, detail, path, actions, models]
      properties:
        name: {type: string}
        kind:
          enum: [agent, anthropic, docker-model-runner, exo, gpt4all, jan, koboldcpp, kokoro, lemonade, litellm, llama-cpp-python, llama.cpp,
            lmstudio, localai, mcp, mlx-lm, ollama, openai, openclaw, paperclip, peer, sglang, speaches, tgi, vllm]
        version: {type: string}
        status: {enum: [starting, healthy, unhealthy, stopped]}
        detail: {type: string}
        url: {type: string}
        port: {type: integer}
        path: {type: string}
        pid: {type: integer}
        sources: {type: array, items: {enum: [port, process, stdout, snap, config, peer]}}
        keyed: {const: true, description: It has a stored key.}
        named_only: {const: true, description: It is never chosen by default.}
        guarded: {const: true, description: "It takes calls only with the user's leave. A reader with none gets only its name, kind, status and program."}
        granted: {const: true, description: This reader has that leave.}
        program: {type: string, description: An opaque hash that changes when a guarded service's name passes to another program.}
        origins: {type: array, items: {type: string}, description: The pages that the config allows for a guarded service. Not for sites.}
        on_demand: {const: true, description: It is stopped and the next call starts it.}
        actions:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name]
            properties: {name: {type: string}, description: {type: string}, schema: {type: object}, read_only: {const: true}}
        models:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, type, loaded]
            properties:
              name: {type: string}
              type: {enum: [chat, embedding, rerank, speech, transcription, image]}
              aliases: {type: array, items: {type: string}}
              loaded: {type: boolean}
              cloud: {const: true}
              size: {type: integer, description: In bytes.}
              context: {type: integer, description: In tokens.}
    Envelope:
      type: object
      required: [id, status, data, error]
      properties:
        id: {type: [string, number, "null"], description: Null only when the call's own could not be read.}
        status: {enum: [success, error]}
        data: {}
        error: {type: [string, "null"]}
    Conversation:
      description: Also takes OpenAI's sampling fields; clients.md lists them.
      type: object
      properties:
        model: {type: string}
        system: {type: string}
        messages: {type: array, items: {type: object, required: [role]}}
        tools: {type: array, items: {type: object}}
    ChatLine:
      type: object
      additionalProperties: false
      required: [delta, finish_reason]
      properties:
        delta: {type: string}
        reasoning: {type: string}
        tool_calls:
          type: array
          items:
            type: object
            required: [id, type, function]
            properties:
              id: {type: string}
              type: {const: function}
              function: {type: object, required: [name, arguments], properties: {name: {type: string}, arguments: {type: string}}}
        finish_reason: {enum: [null, stop, length, tool_calls, error]}
        usage: {$ref: "#/components/schemas/Usage"}
        error: {$ref: "#/components/schemas/Error"}
    Step:
      type: object
      additionalProperties: false
      required: [type]
      properties:
        type: {enum: [plan, tool, response, done]}
        content: {type: string}
        toolName: {type: string}
        toolInput: {}
        toolCallId: {type: string}
        finish_reason: {enum: [stop, length, tool_calls, error]}
        usage: {$ref: "#/components/schemas/Usage"}
        error: {$ref: "#/components/schemas/Error"}
    Usage:
      type: object
      required: [prompt_tokens, completion_tokens, total_tokens]
      additionalProperties: {type: integer}
    ListedModel:
      type: object
      required: [id, object, created, owned_by]
      properties:
        id: {type: string}
        object: {const: model}
        created: {type: integer}
        owned_by: {type: string, description: The service.}
        context_length: {type: integer, description: "The tokens that a call can use, where that is known."}
    Call:
      type: object
      additionalProperties: false
      required: [time, origin, route, action, service, model, ms, status, error, client, tokens_in, tokens_out, first_token_ms]
      properties:
        time: {type: string, format: date-time}
        origin: {type: string}
        route: {type: string}
        action: {type: string}
        service: {type: string}
        model: {type: string}
        ms: {type: number}
        status: {type: integer}
        error: {type: string, description: "Empty, CANCELLED, SERVICE_ERROR or a code."}
        client: {type: string, description: "The first product in the User-Agent, or browser."}
        tokens_in: {type: integer, description: 0 where the service counts none.}
        tokens_out: {type: integer}
        first_token_ms: {type: number, description: 0 unless a model answered.}
    Error:
      type: object
      additionalProperties: false
      required: [code, message]
      properties:
        code:
          enum: [INVALID_INPUT, MODEL_NOT_READY, FORBIDDEN, AMBIGUOUS_SERVICE, TOO_LARGE, BUSY, UPSTREAM_UNAVAILABLE,
            UPSTREAM_INTERRUPTED, PROTOCOL_ERROR, TIMEOUT, PAPERCLIP_ERROR]
        message: {type: string}
        available_models: {type: array, items: {type: string}}
