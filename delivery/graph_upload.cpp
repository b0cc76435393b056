#include "delivery/graph_upload.hpp"

#include <fmt/format.h>

#include "lib/http/url.hpp"
#include "lib/mail/detached_files.hpp"

namespace waypost::delivery {
namespace {

constexpr long too_large = 413;
constexpr std::uint64_t largest_request = 4_MB, usual_mime_limit = 3_MB;
constexpr std::uint64_t upload_piece = 3_MB;  // also the least that an upload session takes

// If the answer is lost, Sent Items may still show that the mail has gone.
graph::Answer send_request(const GraphUpload& upload, const std::string& path, std::string_view body,
                           std::string_view type) {
    auto answer = upload.api.send_mail(path, body, type);
    if (answer || (answer.error().status != graph::ApiError::no_answer && answer.error().status != 504)) return answer;
    for (const Duration wait : {0s, 2s})
        if (upload.api.sleep(wait) && is_in_sent_items(upload.api, upload.mailbox, upload.mark)) return json::value();
    return answer;
}

graph::Answer post_mime(const GraphUpload& upload, std::string_view action, ContentEdits edits) {
    std::string mime;
    ContentEditor editor(std::move(edits));
    upload.content([&](std::string_view piece) {
        if (mime.size() <= largest_request) mime += editor.add(piece);
    });
    if (mime.size() > largest_request) return graph::ApiError{too_large, "", "its text alone is too large for Graph"};
    mime = base64(mime);
    const auto path = graph_path_of(upload.mailbox) + std::string(action);
    return action == "/sendMail" ? send_request(upload, path, mime, "text/plain")
                                 : upload.api.call("POST", path, mime, "text/plain");
}

// Attaches files to a draft as their pieces arrive, with one upload's worth in memory.
class AttachmentUploader {
public:
    AttachmentUploader(graph::Api& api, std::string draft_path)
        : api_(api), path_(std::move(draft_path) + "/attachments") {}

    void add(const DetachedFile& file, std::string_view piece, bool is_last) {
        if (error) return;
        buffer_ += piece;
        while (!error && (buffer_.size() >= upload_piece || (is_last && (!buffer_.empty() || offset_ == 0)))) {
            if (file.size < upload_piece && post_whole(file)) break;
            upload_piece_of(file);
        }
        if (!is_last) return;
        buffer_.clear();
        offset_ = 0;
    }

    std::optional<graph::ApiError> error;

private:
    static json::object described(const DetachedFile& file) {
        json::object fields{{"name", file.name}, {"contentType", file.type}, {"isInline", file.is_inline}};
        if (!file.content_id.empty()) fields["contentId"] = file.content_id;
        return fields;
    }

    // Returns false if a session must take the file after all.
    bool post_whole(const DetachedFile& file) {
        auto fields = described(file);
        fields["@odata.type"] = "#microsoft.graph.fileAttachment";
        fields["contentBytes"] = base64(buffer_);
        const auto posted = api_.call("POST", path_, serialize(fields));
        if (!posted && posted.error().status == too_large && !buffer_.empty()) return false;
        if (!posted) error = posted.error();
        return true;
    }

    void upload_piece_of(const DetachedFile& file) {
        graph::Answer answer = json::value();
        if (offset_ == 0) {
            auto fields = described(file);
            fields.insert({{"attachmentType", "file"}, {"size", file.size}});
            answer =
                api_.call("POST", path_ + "/createUploadSession", serialize(json::object{{"AttachmentItem", fields}}));
            if (answer) session_url_ = JsonFields(*answer).text("uploadUrl");
        }
        const auto piece = std::string_view(buffer_).substr(0, upload_piece);
        if (answer) answer = api_.upload(session_url_, piece, offset_, file.size);
        if (!answer) error = answer.error();
        if (error && error->code == "ErrorAttachmentSizeShouldNotBeLessThanMinimumSize")
            error = {too_large, "", "Graph finds an attachment too large for one request, and too small for an upload"};
        offset_ += piece.size();
        buffer_.erase(0, piece.size());
    }

    graph::Api& api_;
    std::string path_, session_url_, buffer_;
    std::uint64_t offset_ = 0;
};

graph::Answer fill_and_send(const GraphUpload& upload, const std::vector<DetachedFile>& files, const std::string& id) {
    const auto path = fmt::format("{}/messages/{}", graph_path_of(upload.mailbox), url_escaped(id));
    AttachmentUploader uploader(upload.api, path);
    read_files(upload.content, files, [&](std::size_t index, std::string_view piece, bool is_last) {
        uploader.add(files[index], piece, is_last);
    });
    return uploader.error ? *uploader.error : send_request(upload, path + "/send", "", "application/json");
}

// After any failure the draft is removed, since the message is tried again.
Result<Done, GraphRefusal> send_as_draft(const GraphUpload& upload, DetachedMessage message) {
    DraftRecord record(upload.connector, upload.mailbox, upload.mark);
    const auto draft = post_mime(upload, "/messages", std::move(message.removal));
    if (!draft && draft.error().status < 500 && draft.error().status != graph::ApiError::no_answer) {
        record.forget();
        return GraphRefusal{draft.error(), true};
    }
    const auto id = draft ? JsonFields(*draft).text("id") : "";
    if (!id.empty()) record.set_id(id);
    upload.api.patience = 1min;  // rather than upload it all again
    const auto sent = !draft       ? draft
                      : id.empty() ? graph::ApiError{.text = "Graph gave the draft no id"}
                                   : fill_and_send(upload, message.files, id);
    if (sent) {
        record.forget();
        return Done{};
    }
    std::ignore = record.remove_draft(upload.api);
    return GraphRefusal{sent.error()};
}

}  // namespace

Result<Done, GraphRefusal> GraphUpload::send() {
    std::optional<Result<DetachedMessage>> detached;
    if (size > usual_mime_limit) detached = detach_files(content);
    if (!detached || (!*detached && size <= largest_request)) {
        const auto sent = post_mime(*this, "/sendMail", {});
        if (sent) return Done{};
        if (sent.error().status != too_large) return GraphRefusal{sent.error()};
        if (!detached) detached = detach_files(content);
    }
    if (*detached) return send_as_draft(*this, std::move(**detached));
    return GraphRefusal{
        {too_large, "",
         fmt::format("the message has {}, which is too much for one request to Graph, and it cannot be taken apart: {}",
                     rough_size(size), detached->error().text)}};
}

}  // namespace waypost::delivery
