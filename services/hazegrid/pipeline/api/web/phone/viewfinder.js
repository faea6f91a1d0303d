// Shows the camera, with a skyline guide and a faint overlay of the last view to line up with.
import { $ } from "../common/dom.js";
import { t } from "../common/i18n.js";

const WANTED = {
  video: { facingMode: "environment", width: { ideal: 1920 }, height: { ideal: 1440 } },
};

// Resolves to a frame, or to null if it is closed. Rejects if the camera cannot be had.
export async function takeFrame(lastView) {
  const [dialog, video, ghost] = [$("viewfinder"), $("video"), $("ghost")];
  const stream = await navigator.mediaDevices.getUserMedia(WANTED);
  let frame = null;

  const advise = () => {
    const turned =
      ghost.naturalWidth > ghost.naturalHeight !== video.videoWidth > video.videoHeight;
    ghost.hidden = !lastView || turned;
    $("frame").style.setProperty("--shape", video.videoWidth / video.videoHeight || 1);
    if (!lastView)
      $("aim").textContent = t("Put the farthest skyline on the line, with sky above it.");
    else if (turned) $("aim").textContent = t("Turn the phone, to match your last view.");
    else $("aim").textContent = t("Line the skyline up with the faint image of your last view.");
  };
  if (lastView) ghost.src = lastView;
  ghost.onload = video.onresize = advise;
  $("shutter").disabled = true;
  video.onplaying = () => {
    $("shutter").disabled = false;
    $("shutter").focus();
  };
  $("shutter").onclick = async () => {
    frame = await createImageBitmap(video);
    dialog.close();
  };
  $("cancel").onclick = () => dialog.close();
  video.srcObject = stream;
  dialog.showModal();

  await new Promise((resolve) => (dialog.onclose = resolve));
  stream.getTracks().forEach((track) => track.stop());
  video.srcObject = null;
  ghost.removeAttribute("src");
  return frame;
}
